#include "passes/rule.h"

// Tracing unrolls `for row in rows` into a Split with one output for each row of the example.

namespace onnx_fix::passes::loop_length_frozen {
namespace {

/// Real chains are a few nodes long.
constexpr int max_steps = 32;

/// The axis of the node's first input that has the same size as `axis` of its output.
std::optional<std::int64_t> source_axis(Node node, std::int64_t axis, std::int64_t rank) {
  if (node.is("Cast") || node.is("Identity")) return axis;
  if (node.is("Transpose")) {
    const auto perm = node.ints_attr("perm");
    if (!perm) return rank - 1 - axis;
    if (std::ssize(*perm) != rank) return std::nullopt;
    return (*perm)[static_cast<std::size_t>(axis)];
  }
  const auto input_rank = node.input(0).rank();
  if (!input_rank) return std::nullopt;
  if (node.is("Gather") && node.input(1).rank() == 0) {
    const std::int64_t picked = node.int_attr("axis").value_or(0);
    return axis < (picked < 0 ? picked + *input_rank : picked) ? axis : axis + 1;
  }
  if (node.is("Split")) {
    const std::int64_t cut = node.int_attr("axis").value_or(0);
    return axis == (cut < 0 ? cut + rank : cut) ? std::nullopt : std::optional(axis);
  }
  // These only drop or add axes of size 1, where the one axis that varies stays the only one.
  const auto& shape = node.input(0).type().shape;
  const auto varies = [](const Dim& dim) { return dim.size != 1; };
  if ((node.is("Squeeze") || node.is("Unsqueeze") ||
       ((node.is("Reshape") || node.is("Flatten")) && rank == 1)) &&
      shape && std::ranges::count_if(*shape, varies) == 1) {
    return std::ranges::find_if(*shape, varies) - shape->begin();
  }
  return std::nullopt;
}

/// The node whose input's values, not its shape, decide the size of `value` along `axis`.
Node sized_by_data(Value value, std::int64_t axis) {
  for (int step = 0; step < max_steps; ++step) {
    const Node node = value.producer();
    const auto rank = value.rank();
    if (!rank || axis < -*rank || axis >= *rank || value.dim(axis)) return {};
    if (axis < 0) axis += *rank;
    if (node.is("NonZero") || node.is("Unique") || node.is("Compress") ||
        node.is("NonMaxSuppression")) {
      return node.input(0).constant() ? Node{} : node;
    }
    // x[mask] and x[indices] have as many rows as their indices.
    const bool indexed = (node.is("GatherND") || node.is("Gather")) && axis == 0 &&
                         node.int_attr("axis").value_or(0) == 0 &&
                         node.input(1).rank().value_or(0) > (node.is("Gather") ? 0 : 1);
    const auto source = indexed ? std::optional(axis) : source_axis(node, axis, *rank);
    if (!source) return {};
    axis = *source;
    value = node.input(indexed ? 1 : 0);
  }
  return {};
}

Outcome report(Node split, Rewriter& /*rw*/) {
  if (!split.is("Split")) return no_match("it is not ONNX's Split");
  const auto sizes = split.input(1) ? split.input(1).ints() : split.ints_attr("split");
  if (!sizes || sizes->empty()) return no_match("its sizes are not constant");
  const Node source = sized_by_data(split.input(0), split.int_attr("axis").value_or(0));
  if (!source) return no_match("the length of its axis does not depend on data");

  // Unsigned, so that the sizes of a damaged file cannot overflow.
  std::uint64_t length = 0;
  for (const std::int64_t size : *sizes) length += static_cast<std::uint64_t>(size);
  return cannot_fix(
             "splits a list of exactly {} entries, but {} \"{}\" gives as many as the data "
             "has; any other number fails at run time",
             length, source.op(), display_name(source))
      .hint("loop over a fixed range in the model, such as all the experts, and export again");
}

}  // namespace

Rule rule() {
  return {.name = "loop-length-frozen",
          .summary = "A traced loop over a data-dependent list is frozen to the example's length",
          .severity = Severity::warning,
          .evidence = Evidence::graph_form,
          .ops = {"Split"},
          .on_node = report};
}

}  // namespace onnx_fix::passes::loop_length_frozen
