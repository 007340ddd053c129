// Operators that slide a window over some axes, or resample them.

#include <algorithm>
#include <numeric>

#include "lib/sizes/detail/step.h"

namespace onnx_fix::sizes {
namespace {

struct Window {
  Size extent;
  Size stride;
  Size pad_begin;
  Size pad_end;
};

/// One for each spatial axis, or none if the attributes do not fit the rank.
std::vector<Window> windows_of(Step& step, const Dims* weights) {
  const Node node = step.node;
  const std::size_t count = step.dims(0)->size() - 2;
  Dims kernel;
  if (const auto given = node.ints_attr("kernel_shape")) {
    kernel.assign(given->begin(), given->end());
  } else if (weights != nullptr && weights->size() > 2) {
    kernel.assign(weights->begin() + 2, weights->end());
  }
  const Ints strides = node.ints_attr("strides").value_or(Ints(count, 1));
  const Ints dilations = node.ints_attr("dilations").value_or(Ints(count, 1));
  const Ints pads = node.ints_attr("pads").value_or(Ints(2 * count, 0));
  if (kernel.size() != count || strides.size() != count || dilations.size() != count ||
      pads.size() != 2 * count)
    return {};
  std::vector<Window> windows;
  for (std::size_t i = 0; i < count; ++i)
    windows.push_back({(kernel[i] - 1) * dilations[i] + 1, strides[i], pads[i], pads[count + i]});
  return windows;
}

bool pads_to_same(Node node) {
  return node.string_attr("auto_pad").value_or("").starts_with("SAME");
}

void slide(Step& step) {
  const Node node = step.node;
  const Dims* x = step.dims(0);
  const bool is_pool = node.op().ends_with("Pool");
  const Dims* weights = is_pool ? nullptr : step.dims(node.is("QLinearConv") ? 3 : 1);
  if (x == nullptr || x->size() < 3 || (!is_pool && (weights == nullptr || weights->size() < 3)))
    return;
  Dims dims{(*x)[0], is_pool ? (*x)[1] : (*weights)[0]};
  if (!is_pool) {
    step.require(Requirement::Kind::equal, (*x)[1],
                 (*weights)[1] * node.int_attr("group").value_or(1), Requirement::Cause::weight);
  }
  for (const Window& window : windows_of(step, weights)) {
    const Size size = (*x)[dims.size()];
    const Size slack = size + window.pad_begin + window.pad_end - window.extent;
    Size count = floor_divide(slack, window.stride) + 1;
    if (pads_to_same(node)) {
      count = ceil_divide(size, window.stride);
    } else if (node.int_attr("ceil_mode") == 1) {
      // A window that would start in the padding at the end is left out.
      count = ceil_divide(min(slack + window.stride, size + window.pad_begin), window.stride);
    }
    step.require(Requirement::Kind::at_least, count, 1);
    dims.push_back(count);
  }
  if (dims.size() != x->size()) return;
  step.set(dims);
  step.set(std::move(dims), 1);
}

void conv_transpose(Step& step) {
  const Node node = step.node;
  const Dims* x = step.dims(0);
  const Dims* weights = step.dims(1);
  if (x == nullptr || weights == nullptr || x->size() < 3 || weights->size() < 3) return;
  step.match_weight({0, 1}, {1, 0});
  const auto windows = windows_of(step, weights);
  const Ints extra = node.ints_attr("output_padding").value_or(Ints(windows.size(), 0));
  const auto given = node.ints_attr("output_shape");
  if (windows.empty() || extra.size() != windows.size() ||
      (given && given->size() != windows.size()))
    return;
  Dims dims{(*x)[0], (*weights)[1] * node.int_attr("group").value_or(1)};
  for (std::size_t i = 0; i < windows.size(); ++i) {
    const Window& w = windows[i];
    const Size full = ((*x)[i + 2] - 1) * w.stride + w.extent + extra[i] - w.pad_begin - w.pad_end;
    // SAME only takes entries away, so a kernel below the stride gives fewer than it promises.
    const Size same = (*x)[i + 2] * w.stride + min(w.extent + extra[i] - w.stride, 0);
    dims.push_back(given ? (*given)[i] : pads_to_same(node) ? same : full);
  }
  step.set(std::move(dims));
}

void global_pool(Step& step) {
  if (step.dims(0) == nullptr || step.dims(0)->size() < 2) return;
  Dims dims = *step.dims(0);
  std::fill(dims.begin() + 2, dims.end(), 1);
  step.set(std::move(dims));
}

/// The given axes, or all of them.
std::optional<std::vector<std::size_t>> axes_or_all(Step& step, std::size_t input) {
  auto axes = step.axes(step.dims(0)->size(), input);
  if (axes && axes->empty()) {
    axes->resize(step.dims(0)->size());
    std::iota(axes->begin(), axes->end(), 0);
  }
  return axes;
}

void pad(Step& step) {
  if (step.dims(0) == nullptr) return;
  const auto pads = step.operand("pads", 1);
  const auto axes = axes_or_all(step, 3);
  if (!pads || !axes || pads->size() != 2 * axes->size()) return;
  Dims dims = *step.dims(0);
  const bool reflects = step.node.string_attr("mode") == "reflect";
  for (std::size_t i = 0; i < axes->size(); ++i) {
    Size& size = dims[(*axes)[i]];
    const Size before = (*pads)[i];
    const Size after = (*pads)[i + axes->size()];
    if (reflects) step.require(Requirement::Kind::at_least, size, max(before, after) + 1);
    size = size + before + after;
  }
  step.set(std::move(dims));
}

void resize(Step& step) {
  const Node node = step.node;
  if (step.dims(0) == nullptr) return;
  const auto axes = axes_or_all(step, step.input_count());
  if (!axes || node.string_attr("keep_aspect_ratio_policy").value_or("stretch") != "stretch" ||
      node.string_attr("coordinate_transformation_mode") == "tf_crop_and_resize")
    return;
  Dims dims = *step.dims(0);
  if (const auto sizes = step.elements(3); sizes && sizes->size() == axes->size()) {
    for (std::size_t i = 0; i < axes->size(); ++i) dims[(*axes)[i]] = (*sizes)[i];
    return step.set(std::move(dims));
  }
  const std::size_t position = step.input_count() == 2 ? 1 : 2;
  const auto scales = step.input(position).source == Source::constants
                          ? node.input(position).constant()
                          : std::nullopt;
  if (!scales || scales->reals.size() != axes->size()) return;
  for (std::size_t i = 0; i < axes->size(); ++i) {
    // Any other scale gives no expression, since runtimes round the product to float32.
    const double scaled = scales->reals[i] * 1024;
    const bool is_exact = scaled > 0 && scaled < 1 << 24 && scaled == static_cast<int>(scaled);
    Size& size = dims[(*axes)[i]];
    const float rounded = static_cast<float>(size.offset()) * static_cast<float>(scales->reals[i]);
    if (is_exact) {
      size = floor_divide(size * static_cast<int>(scaled), 1024);
    } else {
      const bool is_known = size.is_constant() && rounded >= 0 && rounded < 1 << 24;
      size = is_known ? static_cast<std::int64_t>(rounded) : Size::unknown();
    }
  }
  step.set(std::move(dims));
}

void col2im(Step& step) {
  const auto image = step.elements(1);
  const auto block = step.elements(2);
  const Dims* x = step.dims(0);
  if (x == nullptr || x->size() != 3 || !image || !block) return;
  Dims dims{(*x)[0], floor_divide((*x)[1], product(*block))};
  dims.insert(dims.end(), image->begin(), image->end());
  step.set(std::move(dims));
}

void grid_sample(Step& step) {
  const Dims* x = step.dims(0);
  const Dims* grid = step.dims(1);
  if (x == nullptr || grid == nullptr || x->size() < 3 || grid->size() != x->size()) return;
  Dims dims{step.unify({0, 0}, {1, 0}), (*x)[1]};
  dims.insert(dims.end(), grid->begin() + 1, grid->end() - 1);
  step.set(std::move(dims));
}

void roi_align(Step& step) {
  const Dims* x = step.dims(0);
  const Dims* boxes = step.dims(1);
  if (x == nullptr || boxes == nullptr || x->size() != 4 || boxes->size() != 2) return;
  step.set(Dims{(*boxes)[0], (*x)[1], step.node.int_attr("output_height").value_or(1),
                step.node.int_attr("output_width").value_or(1)});
}

Size scalar_of(Step& step, std::size_t input) {
  const auto elements = step.elements(input);
  return elements && elements->size() == 1 ? elements->front() : Size::unknown();
}

void dft(Step& step) {
  const Node node = step.node;
  if (step.dims(0) == nullptr) return;
  Dims dims = *step.dims(0);
  const auto given = step.has(2)
                         ? scalar_of(step, 2).constant()
                         : node.int_attr("axis").value_or(node.graph().opset() < 20 ? 1 : -2);
  const auto axis = given ? axis_in(*given, dims.size()) : std::nullopt;
  if (!axis) return;
  const bool is_onesided = node.int_attr("onesided") == 1;
  const bool gives_reals = is_onesided && node.int_attr("inverse") == 1;
  Size& size = dims[*axis];
  size = step.has(1) ? scalar_of(step, 1) : gives_reals ? (size - 1) * 2 : size;
  if (is_onesided && !gives_reals) size = floor_divide(size, 2) + 1;
  dims.back() = gives_reals ? 1 : 2;
  step.set(std::move(dims));
}

void stft(Step& step) {
  const Dims* x = step.dims(0);
  if (x == nullptr || x->size() < 2) return;
  const Dims* window = step.dims(2);
  const Size length =
      window != nullptr && window->size() == 1 ? window->front() : scalar_of(step, 3);
  step.require(Requirement::Kind::at_least, (*x)[1], length);
  step.set(Dims{(*x)[0], floor_divide((*x)[1] - length, scalar_of(step, 1)) + 1,
                step.node.int_attr("onesided") == 0 ? length : floor_divide(length, 2) + 1, 2});
}

}  // namespace

void add_windows(TransferTable& table) {
  table.add(
      {"AveragePool", "Conv", "ConvInteger", "DeformConv", "LpPool", "MaxPool", "QLinearConv"},
      slide);
  table.add({"ConvTranspose"}, conv_transpose);
  table.add({"GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"}, global_pool);
  table.add({"Pad"}, pad);
  table.add({"Resize", "Upsample"}, resize);
  table.add({"Col2Im"}, col2im);
  table.add({"GridSample"}, grid_sample);
  table.add({"RoiAlign"}, roi_align);
  table.add({"DFT"}, dft);
  table.add({"STFT"}, stft);
  table.add({"BlackmanWindow", "HammingWindow", "HannWindow"},
            [](Step& step) { step.set(Dims{scalar_of(step, 0)}); });
}

}  // namespace onnx_fix::sizes
