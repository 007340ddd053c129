#include "passes/float16/float32_regions.h"

#include <algorithm>
#include <ranges>

#include "lib/graph/traits.h"

namespace onnx_fix::passes::float16 {
namespace {

NodeSet follow_regions(const Nodes& nodes, NodeTest was_float32, NodeTest begins_region) {
  NodeSet members;
  ValueSet wide;
  ValueSet merely_cast;
  for (const Node node : nodes) {
    const Values inputs = node.inputs();
    const auto is_wide = [&](Value value) { return wide.contains(value.data()); };
    const auto is_merely_cast = [&](Value value) {
      return !is_float(value.dtype()) || merely_cast.contains(value.data());
    };
    const auto is_annotated = [](Value value) {
      return value.dtype() != DType::float32 || value.declared_type();
    };
    const bool reads_only_casts = std::ranges::all_of(inputs, is_merely_cast);
    const bool follows = std::ranges::any_of(inputs, is_wide) &&
                         (reads_only_casts || !is_product(node)) &&
                         std::ranges::all_of(node.outputs(), is_annotated);
    if (!(follows || begins_region(node)) || !can_be_widened(node)) continue;
    members.insert(node.data());
    if (node.is("Cast") && !was_float32(node)) continue;
    for (const Value output : node.outputs()) {
      if (!is_float16(output)) continue;
      wide.insert(output.data());
      if (node.is("Cast") || (reads_only_casts && arithmetic_of(node) == Arithmetic::moves)) {
        merely_cast.insert(output.data());
      }
    }
  }
  return members;
}

/// Removes the Casts and the data-movement nodes at the end of a region, which gain nothing from
/// float32.
void trim_regions(const Nodes& nodes, NodeTest was_float32, NodeSet& members) {
  for (const Node node : std::views::reverse(nodes)) {
    if (!was_float32(node) && arithmetic_of(node) != Arithmetic::moves) continue;
    const auto feeds_member = [&](Value output) {
      return is_float16(output) && std::ranges::any_of(output.uses(), [&](const Use& use) {
               return members.contains(use.node.data());
             });
    };
    // A Cast after a region stays in it, or it would read float16 and then be narrowed itself.
    const bool ends_region = node.is("Cast") && members.contains(node.input(0).producer().data());
    if (!ends_region && std::ranges::none_of(node.outputs(), feeds_member)) {
      members.erase(node.data());
    }
  }
}

}  // namespace

NodeSet find_regions(const Nodes& nodes, NodeTest was_float32, NodeTest begins_region) {
  NodeSet members = follow_regions(nodes, was_float32, begins_region);
  trim_regions(nodes, was_float32, members);
  return members;
}

}  // namespace onnx_fix::passes::float16
