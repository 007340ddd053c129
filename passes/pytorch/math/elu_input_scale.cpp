#include "lib/provenance/call_site.h"
#include "lib/rewrite/rule.h"
#include "passes/pytorch/support/formulas.h"

namespace onnx_fix::passes::elu_input_scale {
namespace {

// PyTorch scales only what goes into the exponential. The export scales the whole input.
Outcome repair(Node elu, Rewriter& rw) {
  const auto site = torch::CallSite::of(elu, "aten.elu");
  if (!site || site->find("Where")) return no_match();
  const double scale = site->call().arg(3, "input_scale").number().value_or(1);
  const Value x = calls::input_of(elu.input(0), "Mul");
  if (scale == 1 || !torch::same_call(elu.input(0).producer(), elu)) return no_match();
  if (!is_float(x.dtype()))
    return needs_types("input_scale={} scaled positive inputs, whose type is not known", scale);

  const Value one = rw.scalar(1, x.dtype());
  const Value alpha = rw.scalar(site->call().arg(1, "alpha").number().value_or(1), x.dtype());
  const Value negative = rw.mul(rw.sub(rw.op("Exp", {elu.input(0)}), one), alpha);
  rw.replace(elu.output(), rw.where(rw.less(x, rw.scalar(0, x.dtype())), negative, x));
  return fixed("input_scale={} scaled positive inputs too", scale);
}

}  // namespace

Rule rule() {
  return {.name = "elu-input-scale",
          .summary = "elu that applies input_scale to positive inputs",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Elu"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::elu_input_scale
