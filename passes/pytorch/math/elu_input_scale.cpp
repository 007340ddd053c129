// PyTorch scales only what goes into the exponential. The export scales the whole input.
//   Elu(x * scale)  ->  Where(x < 0, alpha * (Exp(x * scale) - 1), x)

#include "passes/rule.h"

namespace onnx_fix::passes::elu_input_scale {
namespace {

using namespace pattern;

Outcome repair(Node elu, Rewriter& rw) {
  const auto site = torch::CallSite::of(elu, "aten.elu");
  if (!site || site->find("Where"))
    return no_match("not an elu call that was exported as Elu alone");
  const double scale = site->call().arg(3, "input_scale").number().value_or(1);
  if (scale == 1) return no_match("it has no input_scale");
  Value x;
  if (!match(elu.input(0), Mul(bind(x))) || !torch::same_call(elu.input(0).producer(), elu))
    return no_match("the input is not scaled first");
  if (site->is_patched()) return calls::possibly_patched("input_scale scales positive inputs too");
  if (!is_float(x.dtype()))
    return cannot_fix("input_scale={} scaled positive inputs, whose type is not known", scale);

  const double alpha = site->call().arg(1, "alpha").number().value_or(1);
  const Expr scaled(rw, elu.input(0));
  rw.replace(elu.output(), rw.where(Expr(rw, x) < 0, (Exp(scaled) - 1) * alpha, x));
  return fixed("input_scale={} scaled positive inputs too", scale);
}

}  // namespace

Rule rule() {
  return {.name = "elu-input-scale",
          .summary = "elu applies input_scale to positive inputs too",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Elu"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::elu_input_scale
