#include "lib/provenance/recorded_call.h"
#include "passes/lowerings/scatter/building.h"

namespace onnx_fix::passes::scatter_src_larger {
namespace {

using namespace scatter;

// PyTorch reads the corner of `src` that the index covers. ONNX wants equal shapes.
Outcome repair(Node node, Rewriter& rw) {
  const Scatter scatter = operands(node);
  const auto rank = scatter.index.rank();
  if (!is_scatter(node) || !rank || scatter.src.rank() != rank) return no_match();
  bool is_larger = false;
  for (std::int64_t axis = 0; axis < *rank; ++axis) {
    const auto given = scatter.src.dim(axis);
    const auto read = scatter.index.dim(axis);
    if (given && read && given < read) return no_match();
    is_larger = is_larger || (given && read && given > read);
  }
  if (!is_larger) return no_match();

  rw.set_input(node, 2, trimmed_src(rw, scatter));
  const bool is_recorded = torch::recorded_call(node).has_value();
  const bool is_from_torch = is_recorded || node.graph().model().producer_name() == "pytorch";
  const Evidence without_call = is_from_torch ? Evidence::graph_form : Evidence::guess;
  return fixed("the updates are {} and the indices only {}", scatter.src.type(),
               scatter.index.type())
      .by(is_recorded ? Evidence::recorded_call : without_call)
      .unsafe(!is_from_torch);
}

}  // namespace

Rule rule() {
  return {.name = "scatter-src-larger",
          .summary = "A scatter has more updates than indices, which only PyTorch allows",
          .ops = {"ScatterElements"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_src_larger
