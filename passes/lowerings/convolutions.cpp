// Conv and ConvTranspose, and the forms that they share with the pools.

#include "passes/lowerings/lowerings.h"
#include "passes/lowerings/window.h"

namespace onnx_fix::passes::lowerings {
namespace {

Expr with_bias(const Site& s, Expr result) {
  return s.input(2) ? result + s.input(2).unsqueeze(counting(1, s.rank() - 1)) : result;
}

/// An attribute of a ConvTranspose with a size for each axis of the window, or else `fallback`.
Ints sizes_by_axis(const Site& s, const Window& window, std::string_view name, Ints fallback) {
  Ints sizes = s.get<Ints>(name);
  if (sizes.empty()) return fallback;
  require(sizes.size() == window.kernel.size() && std::ranges::min(sizes) >= 0 &&
              std::ranges::max(sizes) <= max_table_size,
          "its window is malformed");
  return sizes;
}

Attrs window_attributes(const Site& s, const Window& window) {
  return {{"kernel_shape", window.kernel},
          {"strides", window.strides},
          {"dilations", window.dilations},
          {"group", s.integer("group")}};
}

}  // namespace

Results window_with_explicit_pads(Site& s) {
  const Window window(s);
  require_form(window.auto_pad != "NOTSET", "it has no SAME padding");
  const auto pads = window.padding(s).ints();
  require(pads.has_value(), "its padding depends on sizes that are not fixed");
  Attrs attrs = window.unpadded();
  attrs.back().value = pads.value_or(Ints{});
  return s.b.copy(s.node, s.inputs(), attrs).producer().outputs();
}

Results conv_after_pad(Site& s) {
  const Window window(s);
  require_form(window.is_same() || std::ranges::max(window.pads) > 0, "it has no padding");
  return s.b.copy(s.node, {window.padded(s, s.x, 0)}, window.unpadded());
}

Results conv_then_bias(Site& s) {
  require_form(static_cast<bool>(s.input(2)), "it has no bias");
  return with_bias(s, Expr(s.b, s.b.copy(s.node, {s.x, s.input(1), Value{}})));
}

Results window_over_one_row(Site& s) {
  require_form(s.rank() == 3 && !s.node.has_attr("output_shape"), "its input is no sequence");
  const Window window(s);
  Attrs attrs{{"kernel_shape", Ints{1, window.kernel.front()}}};
  if (s.node.has_attr("pads"))
    attrs.push_back({"pads", Ints{0, window.pads[0], 0, window.pads[1]}});
  for (const auto& [name, neutral] :
       {std::pair("strides", 1), {"dilations", 1}, {"output_padding", 0}}) {
    for (const auto value : s.get<Ints>(name)) attrs.push_back({name, Ints{neutral, value}});
  }
  Values inputs{s.x.unsqueeze({2})};
  if (s.input(1)) inputs.push_back(s.input(1).unsqueeze({2}));
  Values results = s.b.copy(s.node, inputs, attrs).producer().outputs();
  for (Value& result : results) result = s.b.squeeze(result, {2});
  return results;
}

// The whole result, which is then cut or lengthened at its edges.
Results conv_transpose_then_crop(Site& s) {
  const Window window(s);
  const auto n = window.kernel.size();
  const Ints extra = sizes_by_axis(s, window, "output_padding", Ints(n, 0));
  const Ints wanted = sizes_by_axis(s, window, "output_shape", {});
  require_form(
      window.auto_pad != "NOTSET" || !wanted.empty() || std::ranges::max(extra) > 0 ||
          !std::ranges::equal(std::span(window.pads).first(n), std::span(window.pads).last(n)),
      "its padding is plain");
  Ints pads(2 * (n + 2), 0);
  for (std::size_t i = 0; i < n; ++i) {
    auto before = window.pads[i];
    auto total = before + window.pads[i + n];
    if (window.is_same() || !wanted.empty()) {
      const auto size = wanted.empty() ? 1 : s.size(static_cast<std::int64_t>(i) + 2);
      total = (window.strides[i] * (size - 1)) + extra[i] + window.span(i) -
              (wanted.empty() ? window.strides[i] : wanted[i]);
      require(total >= 0, "runtimes disagree on its padding, which would be negative");
      before = window.auto_pad == "SAME_UPPER" ? total / 2 : total - (total / 2);
    }
    pads[i + 2] = -before;
    pads[i + n + 4] = extra[i] - (total - before);
  }
  Expr result = Op("ConvTranspose", {s.x, s.input(1)}, window_attributes(s, window));
  if (std::ranges::count(pads, 0) < std::ssize(pads)) result = Op("Pad", {result, pads});
  return with_bias(s, result);
}

// A convolution with the mirrored kernel, over the input with zeros between its elements.
Results conv_transpose(Site& s) {
  require(!s.node.has_attr("output_shape") && s.text("auto_pad") == "NOTSET",
          "it works out its own padding");
  const Ints shape = s.input(1)->static_shape().value_or(Ints{});
  require(std::ssize(shape) == s.rank() && s.rank() > 2, "the shape of its kernel is not fixed");
  const auto n = shape.size() - 2;
  const Window window(s);
  const Ints& strides = window.strides;
  const Ints& pads = window.pads;
  const Ints extra = sizes_by_axis(s, window, "output_padding", Ints(n, 0));
  const auto groups = s.integer("group", 1);
  require(std::ranges::equal(window.kernel, std::span(shape).subspan(2)) && groups > 0 &&
              std::max(groups, shape[1]) <= max_table_size,
          "its window is malformed");

  Expr x = s.x;
  Expr kernel = s.input(1);
  for (std::size_t i = 0; i < n; ++i) {
    const auto axis = static_cast<std::int64_t>(i) + 2;
    require(std::max(s.size(axis) * strides[i], window.span(i)) <= max_table_size,
            "its window is malformed");
    const auto reach = window.span(i) - 1;
    const auto length = ((s.size(axis) - 1) * strides[i]) + 1;
    Ints sources;
    Ints is_element;
    for (const auto position : counting(pads[i] - reach, length + reach - pads[i + n] + extra[i])) {
      is_element.push_back(position >= 0 && position < length && position % strides[i] == 0 ? 1
                                                                                            : 0);
      sources.push_back(is_element.back() != 0 ? position / strides[i] : 0);
    }
    const Expr mask = along(s.b, Tensor::of_ints(DType::boolean, {}, is_element), axis, s.rank());
    x = Where(mask, Gather(x, sources, axis), 0);
    Ints mirrored = counting(0, shape[i + 2]);
    std::ranges::reverse(mirrored);
    kernel = Gather(kernel, mirrored, axis);
  }

  // [groups * inputs, outputs, ...] becomes [groups * outputs, inputs, ...].
  Ints swapped = shape;
  swapped[0] = groups * shape[1];
  swapped[1] = shape[0] / groups;
  const Expr grouped = Op("Reshape", {kernel, Ints{groups, swapped[1], shape[1], -1}});
  kernel = Op("Reshape", {Transpose(grouped, {0, 2, 1, 3}), swapped});
  return Op("Conv", {x, kernel, s.input(2)}, {{"dilations", window.dilations}, {"group", groups}});
}

}  // namespace onnx_fix::passes::lowerings
