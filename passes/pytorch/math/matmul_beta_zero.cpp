// With beta=0 PyTorch does not read the input, which may be uninitialised. The export multiplies it
// by 0.
//   product + input * 0  ->  product

#include "passes/rule.h"

namespace onnx_fix::passes::matmul_beta_zero {
namespace {

using namespace pattern;

Outcome repair(Node add, Rewriter& rw) {
  const torch::CallHead head = torch::call_head(add);
  if (!head.is("aten.baddbmm") && !head.is("aten.addbmm") && !head.is("aten.addmv"))
    return no_match("not a baddbmm, addbmm or addmv call");
  const auto call = torch::recorded_call(add);
  if (!call || call->keyword("beta").number() != 0 || !is_float(add.output().dtype()))
    return no_match("beta is not 0, or the result is not a float");

  // baddbmm adds the input last, the others first.
  const std::size_t side = head.is("aten.baddbmm") ? 1 : 0;
  Value input;
  if (!match(add.input(side), Mul(bind(input), maybe("CastLike", number(0)))))
    return no_match("the input is not multiplied by 0");
  const auto fill = input.uniform();
  if (fill && std::isfinite(*fill)) return no_match("the input is a finite constant");

  rw.replace(add.output(), rw.op("Identity", {add.input(1 - side)}));
  return fixed("beta=0 multiplied the input by zero, which keeps its NaN and infinities");
}

}  // namespace

Rule rule() {
  return {.name = "matmul-beta-zero",
          .summary = "A matrix product with beta=0 lets NaN through from the unused input",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Add"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::matmul_beta_zero
