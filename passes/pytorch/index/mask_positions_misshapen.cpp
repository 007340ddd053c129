// For y[mask, 1] = v the TorchScript exporter gives the mask the shape that its positions should
// have, and only then looks them up. NonZero then adds a row of zeros, which count as positions.
//   NonZero(Reshape(mask, [-1, 1]))  ->  Reshape(NonZero(mask), [-1, 1])

#include "passes/rule.h"

namespace onnx_fix::passes::mask_positions_misshapen {
namespace {

using namespace pattern;

/// The index of each axis, before index_put broadcasts and joins them. Empty for any other scatter.
Values indices_of(Node scatter) {
  const Node tuples = scatter.input(1).producer();
  Values indices;
  for (const Value column : tuples.is("Concat") ? tuples.inputs() : Values{}) {
    if (!match(column, op("Unsqueeze", op("Expand", bind(indices.emplace_back()))))) return {};
  }
  return indices;
}

/// Whether the index counts along a whole axis, as the one does that the exporter gives each axis
/// for which it sees none.
bool is_filler(Value index) {
  const auto known = index.ints();
  return known ? std::ranges::equal(*known, std::views::iota(std::int64_t{0}, std::ssize(*known)))
               : match(index, op("Reshape", op("Range", number(0), any, number(1))));
}

/// Replaces an index in its Expand, and in the sum that gives the common shape.
void redirect(Node scatter, std::size_t axis, Value index, Value with, Rewriter& rw) {
  const Node expand = scatter.input(1).producer().input(axis).producer().input(0).producer();
  rw.set_input(expand, 0, with);
  const Node choice = expand.input(1).producer();
  const Node shape = choice.is("Where") ? choice.input(2).producer() : choice;
  Node sum = shape.input(0).producer();
  for (std::size_t terms = scatter.input(1).producer().input_count(); terms > 1; --terms) {
    for (const std::size_t position : {0U, 1U}) {
      if (sum.is("Add") && sum.input(position) == index) rw.set_input(sum, position, with);
    }
    sum = sum.input(0).producer();
  }
}

Outcome repair(Node scatter, Rewriter& rw) {
  if (!torch::may_be_from_torchscript(scatter))
    return no_match("the TorchScript exporter did not write it");
  const Values indices = indices_of(scatter);
  bool found = false;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    Value column;
    if (!match(indices[axis], op("NonZero", bind(column))) || column.rank().value_or(0) < 2)
      continue;
    Ints shape(static_cast<std::size_t>(*column.rank()), 1);
    shape.front() = -1;
    // The exporter's own Reshape belongs to no module, and is folded if the mask is a constant.
    const Node reshape = column.producer();
    const bool is_reshaped = reshape.is("Reshape") && reshape.input(1).ints() == shape &&
                             !reshape.name().starts_with('/');
    const Value mask = is_reshaped ? reshape.input(0) : column;
    const bool is_folded =
        column.is_stored_constant() &&
        column.dim(0) == scatter.input(0).dim(static_cast<std::int64_t>(axis)) &&
        column.dim(1) != scatter.input(0).dim(static_cast<std::int64_t>(axis) + 1);
    const auto covered = static_cast<std::size_t>(is_folded ? 1 : mask.rank().value_or(0));
    if ((!is_reshaped && !is_folded) || covered == 0 || axis + covered > indices.size() ||
        !std::ranges::all_of(std::span(indices).subspan(axis + 1, covered - 1), is_filler)) {
      return cannot_fix("the coordinates that the mask {} selects are all used along one axis",
                        mask.type())
          .hint("turn the mask into indices with mask.nonzero(as_tuple=True), and export again");
    }
    const Value coordinates = rw.op("NonZero", {mask});
    for (std::size_t k = 0; k < covered; ++k) {
      const Value row = rw.op("Gather", {coordinates, rw.integer(static_cast<std::int64_t>(k))});
      redirect(scatter, axis + k, indices[axis + k], rw.op("Reshape", {row, rw.ints(shape)}), rw);
    }
    found = true;
  }
  if (!found) return no_match("no index comes from a mask of several axes");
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
