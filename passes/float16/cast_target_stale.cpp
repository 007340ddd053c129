#include <cstddef>
#include <unordered_set>

#include "lib/legalize/bindings.h"
#include "lib/rewrite/rule.h"

namespace onnx_fix::passes::cast_target_stale {
namespace {

bool is_declared_float16(Value value) {
  const auto declared = value.declared_type();
  return declared && declared->dtype == DType::float16;
}

/// Follows the float32 values that the file calls float16, to a node that also reads real float16
/// or to an output. Without one the annotations alone are stale, and float32 loses nothing.
bool float16_is_needed(Value start) {
  Values open{start};
  std::unordered_set<ValueData*> seen{start.data()};
  while (!open.empty()) {
    const Value value = open.back();
    open.pop_back();
    if (value.is_graph_output()) return true;
    for (const Use& use : value.uses()) {
      for (const Value other : use.node.inputs()) {
        if (other.dtype() == DType::float16 && use.node.fault() != nullptr) return true;
      }
      for (const Value next : use.node.outputs()) {
        const bool follows = next.dtype() == DType::float32 && !use.node.is("Cast");
        if (follows && is_declared_float16(next) && seen.insert(next.data()).second) {
          open.push_back(next);
        }
      }
    }
  }
  return false;
}

// Converters to float16 rewrite weights and annotations, and miss types held in attributes.
Outcome repair(Node node, Rewriter& rw) {
  const Value result = node.output();
  if (result.dtype() != DType::float32 || !is_declared_float16(result)) return no_match();
  if (type_from_attribute(node) != DType::float32 || !float16_is_needed(result)) return no_match();

  auto [name, value] = attribute_for_type(node, DType::float16);
  rw.set_attr(node, std::move(name), std::move(value));
  return fixed("still makes float32 in a model that was converted to float16");
}

}  // namespace

Rule rule() {
  return {.name = "cast-target-stale",
          .summary = "A conversion to float16 left a Cast to float32 behind",
          .evidence = Evidence::graph_form,
          .ops = {"Cast", "ConstantOfShape", "EyeLike", "RandomNormal", "RandomNormalLike",
                  "RandomUniform", "RandomUniformLike"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::cast_target_stale
