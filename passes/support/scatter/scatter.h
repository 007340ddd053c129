#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "lib/rewrite/rule.h"

// Reading scatter nodes.

namespace onnx_fix::passes::scatter {

enum class Reduction : std::uint8_t { none, sum, prod, mean, max, min };

/// ONNX's word: "add".
std::string_view format_as(Reduction reduction);
/// Takes ONNX's words and PyTorch's.
std::optional<Reduction> parse_reduction(std::string_view word);
/// Nothing for a word that we do not know.
std::optional<Reduction> reduction_of(Node node);

/// The operands of a ScatterElements, under PyTorch's names.
struct Scatter {
  Value self;
  Value index;
  Value src;
  std::int64_t axis = 0;
};
Scatter operands(Node node);
/// Whether it is a ScatterElements or ScatterND with all its inputs and its output.
bool is_scatter(Node node);

/// The value behind Identity nodes, and behind an If whose condition is constant.
Value look_through(Value value);
/// Whether the index is known to be the same across every axis but the scatter's, as it is after
/// `index[:, None].expand_as(src)`. Whole rows then move together.
bool moves_whole_rows(const Scatter& scatter);
/// Whether no slot can be hit twice.
bool has_unique_targets(Node node);
/// The scatter that writes one number to the same slots just before, as the exporter does for
/// `include_self=False`.
Node fill_before(Node node);

}  // namespace onnx_fix::passes::scatter
