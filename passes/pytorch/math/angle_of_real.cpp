#include <numbers>

#include "lib/provenance/call_site.h"
#include "lib/rewrite/rule.h"
#include "passes/pytorch/support/formulas.h"

namespace onnx_fix::passes::angle_of_real {
namespace {

// The export is where(x < 0, pi, 0) in the input's own type.
Outcome repair(Node select, Rewriter& rw) {
  if (select.built_by("angle-of-real") || !torch::CallSite::ending_at(select, "aten.angle"))
    return no_match();
  const Value x = calls::input_of(select.input(0), "Less");
  if (!x || !select.input(1).uniform() || select.input(2).uniform() != 0) return no_match();

  if (is_float(x.dtype())) {
    rw.replace(select.output(), rw.where(rw.op("IsNaN", {x}), x, select.output()));
    return fixed("the angle of NaN was 0");
  }
  if (select.output().dtype() == DType::unknown || is_float(select.output().dtype()))
    return no_match();
  const Value real = rw.cast(x, DType::float32);
  const Value zero = rw.scalar(0, DType::float32);
  rw.replace(select.output(), rw.op("Where", {rw.less(real, zero),
                                              rw.scalar(std::numbers::pi, DType::float32), zero}));
  return fixed("the angle was computed as {}, in which pi is 3", x.dtype());
}

}  // namespace

Rule rule() {
  return {.name = "angle-of-real",
          .summary = "The angle of a real tensor, with pi rounded to an integer or NaN lost",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Where"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::angle_of_real
