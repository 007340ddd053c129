// Scatters with a reduction.

#include "passes/lowerings/lowerings.h"
#include "passes/support/scatter/building.h"

namespace onnx_fix::passes::lowerings {
namespace {

scatter::Reduction known_reduction(const Site& s) {
  const auto reduction = scatter::reduction_of(s.node);
  if (!reduction || !scatter::is_scatter(s.node) || s.inputs() != s.node.inputs())
    throw Obstacle("it is no scatter that ONNX defines");
  if (const auto refused = scatter::refusal(s.x, *reduction)) throw Obstacle(refused->message);
  return *reduction;
}

}  // namespace

Results scatter_without_default(Site& s) {
  require_form(s.node.string_attr("reduction") == "none",
               "it does not spell out the default reduction");
  return s.b.copy_as(s.node, "ScatterND", s.inputs(), {}).output();
}

Results scatter_nd_by_rows(Site& s) {
  const auto reduction = known_reduction(s);
  return scatter::as_elements(s.b, s.node, [&](const scatter::Scatter& rows) {
    return scatter::reduce(s.b, rows, reduction);
  });
}

Results scatter_mean(Site& s) {
  require_form(known_reduction(s) == scatter::Reduction::mean, "its reduction is no mean");
  return scatter::mean(s.b, scatter::operands(s.node), /*include_self=*/true);
}

Results scatter_by_sorting(Site& s) {
  using scatter::Reduction;
  const auto reduction = known_reduction(s);
  require_form(reduction != Reduction::none && reduction != Reduction::mean,
               "its reduction is no sum, product, maximum or minimum");
  require(
      s.dtype() != DType::uint64 || (reduction != Reduction::max && reduction != Reduction::min),
      "uint64 cannot be compared here");
  return scatter::expand(s.b, scatter::operands(s.node), reduction);
}

}  // namespace onnx_fix::passes::lowerings
