#include "lib/sizes/sizes.h"

#include <algorithm>

namespace onnx_fix::sizes {

bool has_dynamic_input(const Model& model) {
  return std::ranges::any_of(model.main_graph().inputs(), [](Value input) {
    const auto& shape = input.type().shape;
    return shape && std::ranges::any_of(*shape, [](const Dim& dim) { return dim.size < 0; });
  });
}

bool may_select_nothing(Value value, std::optional<std::int64_t> axis) {
  if (!value) return false;
  const Graph graph = value.graph();
  const Model& model = graph.model();
  if (!model.may_hold("NonZero") && !model.may_hold("Compress") &&
      !model.may_hold("NonMaxSuppression"))
    return false;
  const Dims dims =
      axis ? Dims{of(model).dim(value, *axis)} : of(model).dims(value).value_or(Dims{});
  return std::ranges::any_of(dims, [](Size size) {
    return size.lower() < 1 &&
           std::ranges::count(size.symbols(), Atom::Kind::selected, &Atom::kind) > 0;
  });
}

bool ignores_allowzero(Node reshape) {
  const Graph graph = reshape.graph();
  const Sizes& sizes = of(graph.model());
  // A shape that holds a 0 is valid under allowzero only for an empty input.
  const auto& dims = sizes.dims(reshape.input(0));
  if (dims && std::ranges::all_of(*dims, [](Size size) { return size.lower() >= 1; })) return true;
  const auto target = sizes.elements(reshape.input(1));
  if (!target) return false;
  for (std::size_t i = 0; i < target->size(); ++i) {
    const Size size = (*target)[i];
    const bool is_copied = dims && i < dims->size() && (*dims)[i] == size;
    if (!is_copied && size.lower() < 1 && size != -1) return false;
  }
  return true;
}

}  // namespace onnx_fix::sizes
