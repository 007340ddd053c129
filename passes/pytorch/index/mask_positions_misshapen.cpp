// For y[mask, 1] = v the TorchScript exporter gives the mask the shape that its positions should
// have, and only then looks them up. NonZero then adds a row of zeros, which count as positions.
//   NonZero(Reshape(mask, [-1, 1]))  ->  Reshape(NonZero(mask), [-1, 1])

#include "passes/rule.h"

namespace onnx_fix::passes::mask_positions_misshapen {
namespace {

using namespace pattern;

/// The nodes that broadcast the index of each axis, before index_put joins them. None for any other
/// scatter, and where an optimizer has removed one.
Nodes expansions_of(Node tuples) {
  Nodes expansions;
  for (const Value column : tuples.inputs()) {
    if (!match(column, op("Unsqueeze", bind(expansions.emplace_back(), op("Expand"))))) return {};
  }
  return expansions;
}

bool holds_misshapen_positions(Value column) {
  const auto is_matrix = [](Value mask) { return mask.rank() > 1; };
  return match(column, op("Unsqueeze", maybe("Expand", op("NonZero", is_matrix))));
}

/// Whether the index counts along a whole axis, as the one does that the exporter gives each axis
/// for which it sees none.
bool is_filler(Value index) {
  const auto known = index.ints();
  return known ? std::ranges::equal(*known, std::views::iota(std::int64_t{0}, std::ssize(*known)))
               : match(index, op("Reshape", op("Range", number(0), any, number(1))));
}

/// The mask that the program gave. Null unless `column` is that mask in the exporter's shape.
Value mask_behind(Value column, const Ints& shape, Value data, std::int64_t axis) {
  // The exporter's own Reshape belongs to no module, and is folded if the mask is a constant.
  const Node reshape = column.producer();
  if (reshape.is("Reshape") && reshape.input(1).ints() == shape && !reshape.name().starts_with('/'))
    return reshape.input(0);
  const bool is_folded =
      column.is_stored_constant() && column.dim(1) == 1 && data.dim(axis + 1) > 1;
  return is_folded ? column : Value{};
}

/// Annotations from an inference of the faulty graph can be false without contradicting the new
/// one.
void drop_annotations_after(Value value, Node scatter, Rewriter& rw) {
  Values reached{value};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    rw.drop_annotation(reached[next]);
    for (const Use& use : reached[next].uses()) {
      if (use.node != scatter && !use.node.is("ScatterND") &&
          std::ranges::count(reached, use.node.output()) == 0)
        reached.push_back(use.node.output());
    }
  }
}

Outcome refuse() {
  return cannot_fix("all the coordinates that a mask selects are used as positions along one axis")
      .hint("turn the mask into indices with mask.nonzero(as_tuple=True), and export again");
}

Outcome repair(Node scatter, Rewriter& rw) {
  const Node tuples = scatter.input(1).producer();
  if (!tuples.is("Concat") || std::ranges::none_of(tuples.inputs(), holds_misshapen_positions))
    return no_match("no index comes from a mask of several axes");
  if (!torch::may_be_from_torchscript(scatter))
    return no_match("the TorchScript exporter did not write it");
  const Nodes expansions = expansions_of(tuples);
  if (expansions.empty()) return refuse();
  // The common shape is that of the sum of the indices.
  Node common;
  const auto shape_of_sum = bind(common, op("Shape", Add()));
  if (!match(expansions.front().input(1), either(Where(any, any, shape_of_sum), shape_of_sum)))
    return refuse();

  Values indices;
  for (const Node expand : expansions) indices.push_back(expand.input(0));
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    if (!holds_misshapen_positions(tuples.input(axis))) continue;
    const Value column = indices[axis].producer().input(0);
    Ints shape(static_cast<std::size_t>(column.rank().value_or(1)), 1);
    shape.front() = -1;
    const Value mask =
        mask_behind(column, shape, scatter.input(0), static_cast<std::int64_t>(axis));
    const auto covered = static_cast<std::size_t>(mask == column ? 1 : mask.rank().value_or(0));
    if (covered == 0 || axis + covered > indices.size() ||
        !std::ranges::all_of(std::span(indices).subspan(axis + 1, covered - 1), is_filler))
      return refuse();
    drop_annotations_after(indices[axis], scatter, rw);
    const Value coordinates = rw.op("NonZero", {mask});
    for (std::size_t k = 0; k < covered; ++k) {
      const Value row = rw.op("Gather", {coordinates, rw.integer(static_cast<std::int64_t>(k))});
      indices[axis + k] = rw.op("Reshape", {row, rw.ints(shape)});
      rw.set_input(expansions[axis + k], 0, indices[axis + k]);
    }
  }
  Value sum = indices.front();
  for (const Value index : indices | std::views::drop(1)) sum = rw.add(sum, index);
  rw.set_input(common, 0, sum);
  return fixed("a mask beside another index selects position 0 too, which fails or overwrites it");
}

}  // namespace

Rule rule() {
  return {.name = "mask-positions-misshapen",
          .summary = "An assignment through a mask and another index writes to the wrong places",
          .evidence = Evidence::graph_form,
          .changes_results = true,
          .ops = {"ScatterND"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::mask_positions_misshapen
