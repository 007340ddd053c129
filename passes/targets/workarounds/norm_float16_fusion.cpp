// ONNX Runtime shares equal constants, puts a Cast after the float16 exponent that norms then have
// in common, and fuses each norm. The fusion cannot move the edge from that Cast, and loading
// fails.
//   Pow(x, float16 2)  ->  Pow(x, float32 2)

#include "passes/rule.h"

namespace onnx_fix::passes::norm_float16_fusion {
namespace {

constexpr int mixed_pow_since = 12;
constexpr int layer_normalization_since = 17;

/// Whether this is the square in x / sqrt(mean(x ** 2) + eps) * scale, and is fused late.
bool starts_late_fusion(Node pow, int opset) {
  if (!pow.is("Pow") || pow.input(0).dtype() != DType::float16 ||
      pow.input(1).dtype() != DType::float16 || pow.input(1).uniform() != 2.0 ||
      pow.input(1).rank().value_or(2) > 1) {
    return false;
  }
  Node step = pow;
  for (const std::string_view op : {"ReduceMean", "Add", "Sqrt", "Div", "Mul"}) {
    step = step.output().only_consumer();
    if (!step.is(op) || (op == "Div" && step.input(0) != pow.input(0))) return false;
  }
  // A whole layer norm is fused before any Cast is put in, where the opset has the operator.
  const Node centred = pow.input(0).producer();
  return opset < layer_normalization_since || !centred.is("Sub") ||
         !centred.input(1).producer().is("ReduceMean") || !step.output().only_consumer().is("Add");
}

Outcome repair(Graph graph, Rewriter& rw) {
  if (!graph.model().may_hold("Pow")) return no_match("the model has no Pow");
  const int opset = graph.opset().value_or(0);
  Nodes squares = graph.nodes();
  std::erase_if(squares, [&](Node node) { return !starts_late_fusion(node, opset); });
  if (squares.size() < 2) return no_match("the graph has fewer than two such norms");

  for (const Node pow : squares) {
    rw.move_to(pow);
    if (opset >= mixed_pow_since) {
      // This needs no Cast, and the norm is still fused.
      rw.set_input(pow, 1, rw.scalar(2, DType::float32));
    } else {
      rw.replace(pow.output(), rw.mul(pow.input(0), pow.input(0)));
    }
  }
  return fixed("ONNX Runtime fails to load {} float16 norms that square with a float16 exponent",
               squares.size())
      .at(squares.front());
}

}  // namespace

Rule rule() {
  return {.name = "norm-float16-fusion",
          .summary = "ONNX Runtime's own fusion rejects float16 norms that are written out",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .is_workaround = true,
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::norm_float16_fusion
