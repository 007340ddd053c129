#include "passes/targets/predicates.h"

#include "passes/lowerings/scatter/scatter.h"

namespace onnx_fix::passes {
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

}  // namespace

std::map<std::string_view, bool (*)(Node)> limit_predicates() {
  return {
      {"becomes-quick-gelu", becomes_quick_gelu},
      {"merges-into-clip", merges_into_clip},
      {"float16", [](Node node) { return node.input(0).dtype() == DType::float16; }},
      {"bfloat16", [](Node node) { return node.input(0).dtype() == DType::bfloat16; }},
      {"reduction-is-written", [](Node node) { return node.has_attr("reduction"); }},
      {"targets-may-repeat", [](Node node) { return !scatter::has_unique_targets(node); }},
  };
}

}  // namespace onnx_fix::passes
