// ONNX Runtime crops before it pads, and copies from the rest at most once. Outside that it fails,
// or reads past the tensor. A Gather can say where each element comes from.
//   Pad<mode = "reflect">(x, pads)  ->  Gather(x, positions)

#include "passes/rule.h"

#include "passes/support/emptiness.h"

namespace onnx_fix::passes::pad_mode_unsupported {
namespace {

/// Keeps the sums below from overflowing, and the indices within a few megabytes.
constexpr std::int64_t longest_axis = 1 << 20;

struct Padding {
  std::int64_t axis;
  std::int64_t size;
  std::int64_t before;
  std::int64_t after;

  [[nodiscard]] std::int64_t first_kept() const { return std::max<std::int64_t>(-before, 0); }
  [[nodiscard]] std::int64_t kept() const {
    return size - first_kept() + std::min<std::int64_t>(after, 0);
  }
};

/// The axes that the node changes. None unless all of their sizes are known.
std::vector<Padding> paddings_of(Node pad) {
  const Value x = pad.input(0);
  const auto pads = pad.input(1) ? pad.input(1).ints() : pad.ints_attr("pads");
  auto axes = pad.axes();
  if (!pads || !axes || !x.rank()) return {};
  if (axes->empty()) {
    axes->resize(static_cast<std::size_t>(*x.rank()));
    std::iota(axes->begin(), axes->end(), 0);
  }
  if (pads->size() != 2 * axes->size()) return {};

  std::vector<Padding> paddings;
  for (std::size_t i = 0; i < axes->size(); ++i) {
    const Padding p{(*axes)[i], x.dim((*axes)[i]).value_or(0), (*pads)[i],
                    (*pads)[i + axes->size()]};
    if (p.before == 0 && p.after == 0) continue;
    const auto [least, most] = std::minmax({p.size, p.before, p.after});
    if (p.size <= 0 || least < -longest_axis || most > longest_axis) return {};
    if (p.size + p.before + p.after < 0) return {};
    paddings.push_back(p);
  }
  return paddings;
}

bool reaches_too_far(const Padding& p, std::string_view mode) {
  if (p.kept() <= 0) return true;
  const std::int64_t added = std::max(p.before, p.after);
  return mode != "edge" && added > (mode == "reflect" ? p.kept() - 1 : p.kept());
}

/// As in PyTorch, `wrap` repeats what cropping keeps, and the others extend the whole axis.
std::int64_t source_of(std::int64_t position, const Padding& p, std::string_view mode) {
  if (mode != "wrap") return formulas::padded_from(position, p.size, mode);
  return p.first_kept() + formulas::padded_from(position - p.first_kept(), p.kept(), mode);
}

Outcome repair(Node pad, Rewriter& rw) {
  const std::string mode = pad.string_attr("mode").value_or("constant");
  if (mode != "edge" && mode != "reflect" && mode != "wrap")
    return no_match("it pads with a constant");
  const std::vector<Padding> paddings = paddings_of(pad);
  Value result = pad.input(0);
  const bool wraps_empty = mode == "wrap" && is_empty(result) && !paddings.empty();
  const auto too_far = [&](const Padding& p) { return reaches_too_far(p, mode); };
  if (!wraps_empty && std::ranges::none_of(paddings, too_far))
    return no_match("the runtime can pad this far");

  bool reads_cropped = false;
  for (const Padding& p : paddings) {
    if (mode == "wrap" && p.kept() <= 0 && p.size + p.before + p.after > 0) {
      return cannot_fix("crops all of axis {}, which leaves nothing to wrap around", p.axis);
    }
    reads_cropped |= mode != "wrap" && p.kept() < p.size && too_far(p);
    Ints sources;
    for (std::int64_t position = -p.before; position < p.size + p.after; ++position) {
      sources.push_back(source_of(position, p, mode));
    }
    result = rw.op("Gather", {result, rw.ints(sources)}, {{"axis", p.axis}});
  }
  rw.replace(pad.output(), result);
  // ONNX does not say whether cropped elements can be copied from; PyTorch does.
  return fixed("ONNX Runtime cannot pad {} {}in mode \"{}\"", pad.input(0).type(),
               wraps_empty ? "" : "this far ", mode)
      .changing_results(mode == "wrap" && !wraps_empty)
      .unsafe(reads_cropped && !torch::is_exported(pad));
}

}  // namespace

Rule rule() {
  return {.name = "pad-mode-unsupported",
          .summary = "ONNX Runtime cannot do this edge, reflect or wrap padding",
          .evidence = Evidence::runtime,
          .is_workaround = true,
          .ops = {"Pad"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::pad_mode_unsupported
