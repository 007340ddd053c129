// x[mask] = number lines the mask up with the first axes of x. The TorchScript exporter writes a
// masked_fill, which lines it up with the last.
//   Where(mask, number, x)  ->  Where(Unsqueeze(mask, the axes of x that it lacks), number, x)

#include "passes/rule.h"

namespace onnx_fix::passes::mask_axes_misaligned {
namespace {

/// How the sizes of a mask compare with those of the data from one axis on.
enum class Fit : std::uint8_t { equal, broadcasts, unknown, unlikely, impossible };

Fit fit_from(std::int64_t first, Value mask, Value data, bool may_broadcast) {
  const auto& known = sizes::of(data);
  Fit worst = Fit::equal;
  for (std::int64_t axis = 0; axis < *mask.rank(); ++axis) {
    const sizes::Size mask_size = known.dim(mask, axis);
    const sizes::Size data_size = known.dim(data, first + axis);
    Fit fit = Fit::unknown;
    if (mask_size.is_known() && mask_size == data_size) {
      fit = Fit::equal;
    } else if (may_broadcast && (mask_size.constant() == 1 || data_size.constant() == 1)) {
      fit = Fit::broadcasts;
    } else if (mask_size.is_constant() && data_size.is_constant()) {
      fit = Fit::impossible;
    } else if (mask_size.follows_from_inputs() && data_size.follows_from_inputs()) {
      fit = Fit::unlikely;
    }
    worst = std::max(worst, fit);
  }
  return worst;
}

/// Whether the size is declared to vary. Users call axis 0 of every input "batch", even where it is
/// fixed, so a name that several inputs have there does not count.
bool really_varies(sizes::Size size, Graph main) {
  if (size.is_constant() || !size.follows_from_inputs()) return false;
  return std::ranges::count_if(main.inputs(), [&](Value input) {
           return input.rank() > 0 && size.depends_on(sizes::of(input).dim(input, 0).atom());
         }) < 2;
}

/// Whether masked_fill would need a size that varies to equal a fixed one. Two dynamic sizes prove
/// nothing, since they may always be equal.
bool would_pin_a_size(Value mask, Value data) {
  const auto& known = sizes::of(data);
  for (std::int64_t axis = -*mask.rank(); axis < 0; ++axis) {
    if (known.dim(data, axis).constant() > 1 &&
        really_varies(known.dim(mask, axis), data.graph().model().main_graph()))
      return true;
  }
  return false;
}

Outcome repair(Node where, Rewriter& rw) {
  const Value mask = where.input(0);
  const Value data = where.input(2);
  if (where.input(1).rank() != 0 || mask.rank().value_or(0) == 0 || !(mask.rank() < data.rank()))
    return no_match("it does not write one number through a mask of lower rank");
  if (!torch::may_be_from_torchscript(where))
    return no_match("the TorchScript exporter did not write it");
  const std::int64_t missing = *data.rank() - *mask.rank();
  const Fit as_index = fit_from(0, mask, data, false);
  const Fit as_fill = fit_from(missing, mask, data, true);
  const bool is_proven = (as_index == Fit::equal && would_pin_a_size(mask, data)) ||
                         (as_index != Fit::impossible && as_fill == Fit::impossible);
  // Only masked_fill converts its mask, and an assignment goes through it.
  const bool is_ambiguous = as_index == Fit::equal &&
                            (as_fill == Fit::equal || as_fill == Fit::unlikely) &&
                            mask.producer().is("Cast") &&
                            mask.static_shape() != Ints(static_cast<std::size_t>(*mask.rank()), 1);
  if (!is_proven && !is_ambiguous)
    return no_match("the mask fits the last axes, as that of masked_fill does");

  Ints axes(static_cast<std::size_t>(missing));
  std::iota(axes.begin(), axes.end(), *mask.rank());
  rw.set_input(where, 0, rw.unsqueeze(mask, axes));
  if (is_proven)
    return fixed("the mask {} belongs to the first axes of {}, and was applied to the last",
                 mask.type(), data.type());
  return fixed(
             "the mask {} is applied to the last axes of {}; that is right for masked_fill, and "
             "wrong for x[mask] = number",
             mask.type(), data.type())
      .by(Evidence::guess)
      .as(Severity::warning)
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "mask-axes-misaligned",
          .summary = "An assignment through a mask of lower rank masks the wrong axes",
          .evidence = Evidence::graph_form,
          .changes_results = true,
          .ops = {"Where"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::mask_axes_misaligned
