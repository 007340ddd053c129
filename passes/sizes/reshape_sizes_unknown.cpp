// Some tools declare an unknown size as -1, and an optimizer then folds it into a shape.
//   Reshape(x: [?, ?, 6], [-1, -1, 2, 3])  ->  Reshape(x, [0, 0, 2, 3])

#include "passes/rule.h"

namespace onnx_fix::passes::reshape_sizes_unknown {
namespace {

Outcome repair(Node reshape, Rewriter& rw) {
  const auto written = reshape.input(1).ints();
  if (!written || std::ranges::count(*written, -1) < 2)
    return no_match("its shape has at most one -1");
  const sizes::Dims from =
      sizes::of(reshape.graph().model()).dims(reshape.input(0)).value_or(sizes::Dims{});
  // The dynamic sizes must be in the places of the -1s. A last -1 may stand for what is left.
  Ints shape = *written;
  std::size_t kept = 0;
  for (; kept < std::min(from.size(), shape.size()); ++kept) {
    if (from[kept].is_constant() ? from[kept] != shape[kept] : shape[kept] != -1) break;
    if (shape[kept] == -1) shape[kept] = 0;
  }
  const auto rest = std::span(from).subspan(kept);
  const sizes::Dims new_rest(shape.begin() + static_cast<std::ptrdiff_t>(kept), shape.end());
  const auto open = std::ranges::count(shape, -1);
  const bool fits =
      open == 0 ? product(rest) == product(new_rest) : open == 1 && product(rest).is_constant();
  if (!fits || std::ranges::count(*written, 0) > 0) {
    return cannot_fix(
               "the shape {} has more than one -1, and the input's sizes do not show what they "
               "stand for",
               *written)
        .hint("name the dynamic sizes of the inputs, instead of -1, before you optimize the model");
  }
  rw.set_input(reshape, 1, rw.ints(shape));
  if (reshape.int_attr("allowzero") == 1) rw.remove_attr(reshape, "allowzero");
  return fixed("the shape {} has more than one -1, which stand for the input's sizes in {}",
               *written, dims_text(from));
}

}  // namespace

Rule rule() {
  return {.name = "reshape-sizes-unknown",
          .summary = "A Reshape has several sizes of -1, folded from declared shapes",
          .evidence = Evidence::graph_form,
          .ops = {"Reshape"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::reshape_sizes_unknown
