#include "passes/sizes/support/resized.h"

#include <algorithm>
#include <unordered_map>

namespace onnx_fix::passes {

using sizes::Dims;
using sizes::Size;

namespace {

/// The entries of a shape, with each changed size of the operand replaced once.
Dims follow_change(Dims entries, const Dims& before, const Dims& after) {
  for (std::size_t axis = 0; axis < before.size() && before.size() == after.size(); ++axis) {
    if (before[axis] == after[axis] || before[axis].is_constant()) continue;
    const Size old_size = floor_divide(before[axis], content(before[axis]));
    for (Size& entry : entries) {
      if (!exact_quotient(entry, old_size)) continue;
      entry = floor_divide(entry * after[axis], before[axis]);
      break;
    }
  }
  return entries;
}

/// Whether an operand that is computed from sizes holds a multiple of an old size. A Resize back to
/// the size that went into a pool with a kernel of 1 is no such use.
bool reads_old_size(Node node, Value operand, const Dims& old_sizes, const Dims& pooled,
                    const sizes::Inference& inference) {
  const auto& elements = inference.fact(operand).elements;
  return elements && std::ranges::any_of(*elements, [&](Size element) {
           if (node.is("Resize") && std::ranges::count(pooled, element) > 0) return false;
           return !element.is_constant() && std::ranges::any_of(old_sizes, [&](Size size) {
             return exact_quotient(element, size).has_value();
           });
         });
}

}  // namespace

Resized resize_value(sizes::Inference& inference, Value value, const Dims& dims) {
  const Dims pooled = inference.dims(value.producer().input(0)).value_or(Dims{});
  Dims old_sizes;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    const Size size = inference.dim(value, static_cast<std::int64_t>(axis));
    if (size != dims[axis]) old_sizes.push_back(size);
  }
  Resized result;
  if (old_sizes.empty()) return result;
  std::unordered_map<const ValueData*, sizes::Fact> before{{value.data(), inference.fact(value)}};
  inference.set(value, {.dims = dims});
  const auto has_changed = [&](Value input) { return before.contains(input.data()); };

  for (const Node node : value.graph().nodes()) {
    const Values inputs = node.inputs();
    if (std::ranges::none_of(inputs, has_changed) && node.subgraphs().empty()) continue;
    sizes::Overrides overrides;
    const bool has_shape =
        (node.is("Reshape") || node.is("Expand")) && inputs.size() == 2 && has_changed(inputs[0]);
    if (const auto entries = has_shape ? inference.elements(inputs[1]) : std::nullopt) {
      const Dims corrected = follow_change(*entries, before[inputs[0].data()].dims.value_or(Dims{}),
                                           inference.dims(inputs[0]).value_or(Dims{}));
      if (corrected != *entries && !has_changed(inputs[1]))
        overrides[1] = result.edits.emplace_back(OperandEdit{node, 1, corrected}).fact(inference);
    } else if (std::ranges::any_of(inputs, [&](Value input) {
                 return !node.is("Concat") && !has_changed(input) &&
                        reads_old_size(node, input, old_sizes, pooled, inference);
               })) {
      return {.obstacle = node};
    }
    std::vector<sizes::Fact> old_facts;
    for (const Value output : node.outputs()) old_facts.push_back(inference.fact(output));
    for (const sizes::Requirement& requirement : inference.visit(node, overrides)) {
      if (requirement.is_impossible() ||
          (requirement.is_pin() && requirement.cause != sizes::Requirement::Cause::weight))
        return {.obstacle = node};
    }
    for (std::size_t i = 0; i < old_facts.size(); ++i) {
      if (old_facts[i] != inference.fact(node.output(i)))
        before.emplace(node.output(i).data(), old_facts[i]);
    }
  }
  return result;
}

}  // namespace onnx_fix::passes
