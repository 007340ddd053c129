#include "passes/lowerings/window.h"

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {

Window::Window(const Site& s) : auto_pad(s.text("auto_pad")) {
  const Ints weight = s.input(s.node.is("QLinearConv") ? 3 : 1)->static_shape().value_or(Ints{});
  kernel =
      s.get("kernel_shape", weight.size() > 2 ? Ints(weight.begin() + 2, weight.end()) : Ints{});
  const auto n = kernel.size();
  strides = s.get("strides", Ints(n, 1));
  dilations = s.get("dilations", Ints(n, 1));
  pads = s.get("pads", Ints(2 * n, 0));
  const auto fits = [](const Ints& numbers, std::int64_t least) {
    return std::ranges::all_of(numbers, [&](auto x) { return x >= least && x <= max_table_size; });
  };
  require(n > 0 && strides.size() == n && dilations.size() == n && pads.size() == 2 * n &&
              fits(kernel, 1) && fits(strides, 1) && fits(dilations, 1) && fits(pads, 0),
          "its window is malformed, or not fixed");
}

std::pair<Value, Value> Window::sides(const Site& s) const {
  const auto middle = pads.begin() + std::ssize(kernel);
  if (!is_same()) return {s.ints({pads.begin(), middle}), s.ints({middle, pads.end()})};
  Values before;
  Values after;
  for (std::size_t i = 0; i < kernel.size(); ++i) {
    // The last window starts this far before the last element.
    const Expr last = s.x.size(static_cast<std::int64_t>(i) + 2) - 1;
    const Expr slack = strides[i] > 1 ? last - last / strides[i] * strides[i] : s.ints({0});
    const Expr needed = span(i) - 1 - slack;
    const Expr total = Where(needed < 0, 0, needed);
    const Expr half = total / 2;
    before.push_back(half);
    after.push_back(total - half);
  }
  if (auto_pad == "SAME_LOWER") std::swap(before, after);
  return {s.b.concat(before), s.b.concat(after)};
}

Value Window::padding(const Site& s) const {
  const auto [before, after] = sides(s);
  return folded(s.b, s.b.concat({before, after}));
}

Expr Window::padded(const Site& s, Expr value, double fill) const {
  const auto [before, after] = sides(s);
  const Value all = folded(s.b, s.b.concat({s.ints({0, 0}), before, s.ints({0, 0}), after}));
  return fill == 0 ? Op("Pad", {value, all}) : Op("Pad", {value, all, value.number(fill)});
}

Attrs Window::unpadded() const {
  return {{"auto_pad", std::string("NOTSET")}, {"pads", Ints(pads.size(), 0)}};
}

}  // namespace onnx_fix::passes::lowerings
