#include "passes/spec/versions/fits.h"

#include <algorithm>
#include <cstddef>

namespace onnx_fix::passes::versions {

bool fits(Node node, const Schema* schema) {
  if (!schema || schema->deprecated) return false;
  for (std::size_t i = 0; i < std::max(node.inputs().size(), schema->inputs.size()); ++i) {
    const Value value = node.input(i);
    const auto* formal = schema->input(i);
    if (!formal || (!value && !formal->optional)) return false;
    if (value.dtype() != DType::unknown && !formal->allows(value.dtype())) return false;
  }
  // From opset 18 a Split needs sizes or a count, which its schema does not say.
  if (schema->attribute("num_outputs") && !node.has_attr("num_outputs") && !node.input(1))
    return false;
  return std::ranges::all_of(node.attr_names(),
                             [&](auto& name) { return schema->attribute(name); }) &&
         std::ranges::all_of(schema->attributes,
                             [&](auto& a) { return !a.required || node.has_attr(a.name); });
}

}  // namespace onnx_fix::passes::versions
