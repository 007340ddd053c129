// The angle of a real tensor is exported in the input's own type, in which pi may be 3, and loses
// NaN.
//   Where(x < 0, pi, 0)  ->  Where(IsNaN(x), x, Where(x < 0, pi, 0)), in float32 for integers

#include "passes/rule.h"

namespace onnx_fix::passes::angle_of_real {
namespace {

using namespace pattern;

Outcome repair(Node select, Rewriter& rw) {
  Value x;
  if (!torch::CallSite::ending_at(select, "aten.angle"))
    return no_match("not the end of an angle call");
  if (!match(select, Where(Less(bind(x)), any, number(0))) || !select.input(1).uniform())
    return no_match("not exported as a choice between pi and 0");

  if (is_float(x.dtype())) {
    rw.replace(select.output(), rw.where(rw.op("IsNaN", {x}), x, select.output()));
    return fixed("the angle of NaN was 0");
  }
  if (select.output().dtype() == DType::unknown || is_float(select.output().dtype()))
    return no_match("the result is not an integer");
  const Value real = rw.cast(x, DType::float32);
  const Value zero = rw.scalar(0, DType::float32);
  rw.replace(select.output(), rw.op("Where", {rw.less(real, zero),
                                              rw.scalar(std::numbers::pi, DType::float32), zero}));
  return fixed("the angle was computed as {}, in which pi is 3", x.dtype());
}

}  // namespace

Rule rule() {
  return {.name = "angle-of-real",
          .summary = "The angle of a real tensor rounds pi to an integer, or loses NaN",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Where"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::angle_of_real
