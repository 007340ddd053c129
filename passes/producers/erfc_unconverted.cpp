// tf2onnx leaves TensorFlow's Erfc in the model, and no opset has it.
//   Erfc(x)  ->  a formula that keeps its digits in the tail, where 1 - Erf(x) cancels

#include "passes/rule.h"
#include "passes/support/erfc.h"

namespace onnx_fix::passes::erfc_unconverted {
namespace {

Outcome repair(Node node, Rewriter& rw) {
  if (!node.is("Erfc") || node.schema() != nullptr || node.callee()) {
    return no_match("the operator has a definition, or a domain of its own");
  }
  const Value x = node.input(0);
  if (node.input_count() != 1 || node.outputs().size() != 1 || !is_float(x.dtype())) {
    return no_match("it is not a function of one float input");
  }

  const Value wide = formulas::erfc(formulas::widened(rw, x), /*scaled=*/false);
  rw.replace(node.output(), rw.cast(wide, x.dtype()));
  return fixed("ONNX has no Erfc; other operators give the same result");
}

}  // namespace

Rule rule() {
  return {.name = "erfc-unconverted",
          .summary = "TensorFlow's Erfc was left in the model",
          .ops = {"Erfc"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::erfc_unconverted
