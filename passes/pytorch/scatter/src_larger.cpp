// PyTorch reads the corner of `src` that the index covers. ONNX needs equal shapes.
//   ScatterElements(x, i, src)  ->  ScatterElements(x, i, Slice(src, 0, Shape(i)))

#include "passes/rule.h"
#include "passes/support/scatter/building.h"

namespace onnx_fix::passes::scatter_src_larger {
namespace {

using namespace scatter;

Outcome repair(Node node, Rewriter& rw) {
  const Scatter scatter = operands(node);
  if (!is_scatter(node) || !scatter.src || !scatter.index)
    return no_match("not a standard ONNX scatter");
  const auto sizes_of = [](Value value) {
    const auto shape = value.static_shape();
    return shape ? sizes::Dims(shape->begin(), shape->end()) : sizes::of(value).dims(value);
  };
  const auto given = scatter.src == scatter.index ? std::nullopt : sizes_of(scatter.src);
  const auto read = given ? sizes_of(scatter.index) : std::nullopt;
  if (!read || read->size() != given->size() || !scatter.index.rank())
    return no_match("the ranks are not known to agree");
  bool is_larger = false;
  for (std::size_t axis = 0; axis < read->size(); ++axis) {
    const sizes::Size excess = (*given)[axis] - (*read)[axis];
    if (excess.upper() < 0) return no_match("the updates are smaller than the indices");
    // Sizes of different inputs, such as max(a, b) and a, are equal whenever the model is used
    // correctly.
    const bool has_one_source = excess.symbols().size() == 1 && excess.follows_from_inputs();
    is_larger |= excess.lower() > 0 ||
                 (excess.lower() == 0 && has_one_source && !(*read)[axis].is_constant());
  }
  if (!is_larger) return no_match("the updates are not known to be larger than the indices");

  rw.set_input(node, 2, trimmed_src(rw, scatter));
  const bool is_recorded = torch::recorded_call(node).has_value();
  const bool is_from_torch = is_recorded || node.graph().model().producer_name() == "pytorch";
  const Evidence without_call = is_from_torch ? Evidence::graph_form : Evidence::guess;
  return fixed("the updates are {}{} and the indices only {}{}", scatter.src.dtype(),
               dims_text(*given), scatter.index.dtype(), dims_text(*read))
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
