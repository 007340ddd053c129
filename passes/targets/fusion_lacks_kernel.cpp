#include "lib/rewrite/rule.h"

namespace onnx_fix::passes::fusion_lacks_kernel {
namespace {

/// x * Sigmoid(x) and x * Sigmoid(c * x) become QuickGelu, which has no float64 kernel.
bool becomes_quick_gelu(Node sigmoid) {
  if (!sigmoid.is("Sigmoid") || sigmoid.output().dtype() != DType::float64) return false;
  const Node product = sigmoid.output().only_consumer();
  if (!product.is("Mul")) return false;
  const Value x = product.input(product.input(0) == sigmoid.output() ? 1 : 0);
  const Node scaling = sigmoid.input(0).producer();
  return sigmoid.input(0) == x ||
         (scaling.is("Mul") && (scaling.input(0) == x || scaling.input(1) == x));
}

/// The fusion of Relu into Clip throws on a constant lower bound of these types.
bool merges_into_clip(Node relu) {
  if (!relu.is("Relu")) return false;
  const DType dtype = relu.output().dtype();
  const Node clip = relu.output().only_consumer();
  return (dtype == DType::float64 || dtype == DType::int32 || dtype == DType::int8) &&
         clip.is("Clip") && clip.input(0) == relu.output() && clip.input(1).constant();
}

Value spelled_out(Node node, Rewriter& rw) {
  const Value x = node.input(0);
  if (node.is("Relu")) return rw.op("Max", {x, rw.scalar(0, x.dtype())});
  const Value denominator = rw.add(rw.op("Exp", {rw.op("Neg", {x})}), rw.scalar(1, x.dtype()));
  return rw.op("Reciprocal", {denominator});
}

Outcome repair(Node node, Rewriter& rw) {
  if (rw.settings().target == Target::tensorrt) return no_match();
  if (!becomes_quick_gelu(node) && !merges_into_clip(node)) return no_match();
  rw.replace(node.output(), spelled_out(node, rw));
  return fixed("ONNX Runtime fuses it with the {} that follows, and then fails on {}",
               node.output().only_consumer().op(), node.output().dtype())
      .only_for(Target::onnxruntime);
}

}  // namespace

Rule rule() {
  return {.name = "fusion-lacks-kernel",
          .summary = "ONNX Runtime's optimizer fuses nodes into one that it cannot run",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .ops = {"Relu", "Sigmoid"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::fusion_lacks_kernel
