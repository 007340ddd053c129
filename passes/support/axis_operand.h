#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "lib/rewrite/rule.h"

// What the axis rules share: where an operator keeps its axes, and which rank they count in.

namespace onnx_fix::passes::axes {

/// The operators whose `axis` or `axes` is an input at some opset.
std::vector<std::string_view> ops_with_axis_input();
/// Those, and the ones where it is always an attribute.
std::vector<std::string_view> ops_with_axis();

/// Where an operator's schema puts its axes.
struct Slot {
  std::string_view name;                // "axis" or "axes"
  std::optional<std::size_t> position;  // empty for an attribute
};
std::optional<Slot> find_slot(const Schema* schema);
/// Null for another domain's operator of the same name.
const Schema* standard_schema(Node node);

/// Null if the axes are an attribute, or omitted.
Value axis_input(Node node);

/// The rank in which `count` axes of this node count, if it is known.
std::optional<std::int64_t> counted_rank(Node node, std::size_t count);

/// The same axes counted from the front. Nothing if none is negative, or if one is out of range:
/// adding the rank could make that one look valid.
std::optional<Ints> from_front(Ints axes, std::optional<std::int64_t> rank);

}  // namespace onnx_fix::passes::axes
