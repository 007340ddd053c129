// Operators that pick, join or overwrite parts of tensors.

#include <algorithm>
#include <numeric>

#include "lib/sizes/detail/step.h"

namespace onnx_fix::sizes {
namespace {

Dims::const_iterator at(const Dims& dims, std::size_t axis) {
  return dims.begin() + static_cast<std::ptrdiff_t>(axis);
}

void gather(Step& step) {
  const Dims* x = step.dims(0);
  const Dims* indices = step.dims(1);
  const auto axis = x != nullptr ? step.axis(x->size(), 0) : std::nullopt;
  if (!axis || indices == nullptr) return;
  Fact result{.dims = Dims(x->begin(), at(*x, *axis))};
  result.dims->insert(result.dims->end(), indices->begin(), indices->end());
  result.dims->insert(result.dims->end(), at(*x, *axis + 1), x->end());

  const auto picks = step.input(1).source == Source::constants ? step.ints(1) : std::nullopt;
  if (picks && !picks->empty()) {
    const auto [least, most] = std::ranges::minmax(*picks);
    step.require(Requirement::Kind::at_least, (*x)[*axis], max(Size(most) + 1, -Size(least)));
  }
  const auto count = small_count(*result.dims);
  if (const Fact* small = picks && count ? step.small(0) : nullptr) {
    const auto length = static_cast<std::size_t>((*x)[*axis].offset());
    const auto inner = small_count(Dims(at(*x, *axis + 1), x->end())).value_or(0);
    result.elements.emplace();
    result.denominator = small->denominator;
    for (std::size_t i = 0; i < *count; ++i) {
      const auto pick = axis_in((*picks)[i / inner % picks->size()], length);
      const std::size_t outer = i / inner / picks->size();
      result.elements->push_back(
          pick ? (*small->elements)[(outer * length + *pick) * inner + i % inner]
               : Size::unknown());
    }
  }
  step.set(std::move(result));
}

void gather_nd(Step& step) {
  const Dims* x = step.dims(0);
  const Dims* indices = step.dims(1);
  if (x == nullptr || indices == nullptr || indices->empty()) return;
  const auto used = (indices->back() + step.node.int_attr("batch_dims").value_or(0)).constant();
  if (!used || *used < 0 || *used > std::ssize(*x)) return;
  Dims dims(indices->begin(), indices->end() - 1);
  dims.insert(dims.end(), x->begin() + *used, x->end());
  step.set(std::move(dims));
}

void scatter_elements(Step& step) {
  if (step.dims(1) != nullptr && step.dims(2) != nullptr) {
    for (std::size_t i = 0; i < std::min(step.dims(1)->size(), step.dims(2)->size()); ++i)
      step.require(Requirement::Kind::at_least, (*step.dims(2))[i], (*step.dims(1))[i]);
  }
  const Fact* x = step.small(0);
  const auto indices = x != nullptr ? step.ints(1) : std::nullopt;
  const auto updates = indices ? step.elements(2) : std::nullopt;
  if (!updates || x->dims->size() != 1 || x->denominator != 1 ||
      updates->size() != indices->size() ||
      step.node.string_attr("reduction").value_or("none") != "none")
    return step.set_like(0);
  Fact result = *x;
  for (std::size_t i = 0; i < indices->size(); ++i) {
    const auto position = axis_in((*indices)[i], result.elements->size());
    if (!position) return step.set_like(0);
    (*result.elements)[*position] = (*updates)[i];
  }
  step.set(std::move(result));
}

void scatter_nd(Step& step) {
  step.set_like(0);
  const Dims* x = step.dims(0);
  const Dims* indices = step.dims(1);
  const Dims* updates = step.dims(2);
  if (x == nullptr || indices == nullptr || updates == nullptr || indices->empty()) return;
  const auto used = static_cast<std::size_t>(indices->back().constant().value_or(-1));
  const std::size_t outer = indices->size() - 1;
  if (used > x->size() || updates->size() != outer + x->size() - used) return;
  for (std::size_t i = 0; i < updates->size(); ++i)
    step.unify({2, i}, i < outer ? OperandAxis{1, i} : OperandAxis{0, i - outer + used});
}

/// A bound of a slice, counted from the front and clamped.
Size slice_bound(Size bound, Size length, Size least, Size most) {
  if (bound.constant() >= INT32_MAX) return most;
  if (bound.is_constant() && bound.offset() <= -INT32_MAX) return least;
  return choose(is_less(bound, 0), max(bound + length, least), min(bound, most));
}

void slice(Step& step) {
  const Dims* x = step.dims(0);
  if (x == nullptr) return;
  const auto starts = step.operand("starts", 1);
  const auto ends = step.operand("ends", 2);
  auto axes = step.axes(x->size(), 3);
  if (!starts || !ends || !axes) return;
  if (axes->empty() && starts->size() <= x->size()) {
    axes->resize(starts->size());
    std::iota(axes->begin(), axes->end(), 0);
  }
  const auto strides = step.has(4) ? step.elements(4) : Dims(axes->size(), 1);
  if (!strides || starts->size() != axes->size() || ends->size() != axes->size() ||
      strides->size() != axes->size())
    return;

  Fact result{.dims = *x};
  Dims first(x->size(), 0);
  Dims stride(x->size(), 1);
  for (std::size_t i = 0; i < axes->size(); ++i) {
    const std::size_t axis = (*axes)[i];
    const Size length = (*x)[axis];
    stride[axis] = (*strides)[i];
    const bool is_forward = stride[axis].lower() >= 0;
    const Size most = is_forward ? length : length - 1;
    first[axis] = slice_bound((*starts)[i], length, 0, most);
    const Size end = !is_forward && is_open_end((*ends)[i])
                         ? -1
                         : slice_bound((*ends)[i], length, is_forward ? 0 : -1, most);
    const Size span = max(is_forward ? end - first[axis] : first[axis] - end, 0);
    (*result.dims)[axis] = ceil_divide(span, is_forward ? stride[axis] : -stride[axis]);
    if (!is_forward && stride[axis].upper() > 0) (*result.dims)[axis] = Size::unknown();
    if (length == 0) (*result.dims)[axis] = 0;
  }
  const auto count = small_count(*result.dims);
  const Fact* small =
      count && constants_of(first) && constants_of(stride) ? step.small(0) : nullptr;
  if (small != nullptr) {
    result.elements.emplace();
    result.denominator = small->denominator;
    for (std::size_t i = 0; i < *count; ++i) {
      Ints index = index_at(i, *result.dims);
      for (std::size_t axis = 0; axis < index.size(); ++axis)
        index[axis] = first[axis].offset() + index[axis] * stride[axis].offset();
      result.elements->push_back((*small->elements)[position_of(index, *x)]);
    }
  }
  step.set(std::move(result));
}

void concat(Step& step) {
  if (step.dims(0) == nullptr) return;
  const std::size_t rank = step.dims(0)->size();
  const auto axis = step.axis(rank, 1);
  if (!axis) return;
  for (std::size_t i = 0; i < step.input_count(); ++i) {
    if (step.dims(i) == nullptr || step.dims(i)->size() != rank) return;
  }
  Fact result{.dims = *step.dims(0)};
  Dims& dims = *result.dims;
  for (std::size_t i = 1; i < step.input_count(); ++i) {
    for (std::size_t k = 0; k < rank; ++k) {
      if (k == *axis) {
        dims[k] = dims[k] + (*step.dims(i))[k];
      } else if (const Size size = step.unify({0, k}, {i, k}); !dims[k].is_constant()) {
        dims[k] = size;
      }
    }
  }
  const auto outer = small_count(Dims(dims.cbegin(), at(dims, *axis))).value_or(0);
  if (small_count(dims) && outer > 0) {
    result.elements.emplace();
    for (std::size_t row = 0; row < outer; ++row) {
      for (std::size_t i = 0; i < step.input_count(); ++i) {
        const Dims part = step.elements(i).value_or(Dims{});
        const std::size_t width = part.size() / outer;
        result.elements->insert(result.elements->end(), at(part, row * width),
                                at(part, (row + 1) * width));
      }
    }
    if (std::ranges::none_of(*result.elements, &Size::is_known)) result.elements.reset();
  }
  step.set(std::move(result));
}

void split(Step& step) {
  const Dims* x = step.dims(0);
  const auto axis = x != nullptr ? step.axis(x->size(), 0) : std::nullopt;
  if (!axis) return;
  const Size length = (*x)[*axis];
  const std::size_t count = step.node.outputs().size();
  const auto parts = static_cast<std::int64_t>(count);
  Dims sizes(count, ceil_divide(length, parts));
  if (step.has(1) || step.node.has_attr("split")) {
    sizes = step.operand("split", 1).value_or(Dims(count, Size::unknown()));
    const Size total = std::accumulate(sizes.begin(), sizes.end(), Size(0));
    step.require(Requirement::Kind::equal, length, total,
                 total.is_constant() ? Requirement::Cause::literal : Requirement::Cause::operand);
  } else if (step.node.has_attr("num_outputs") && count > 0) {
    sizes.back() = length - sizes.front() * (parts - 1);
  } else {
    step.require(Requirement::Kind::multiple, length, parts);
  }
  if (sizes.size() != count) return;
  const Fact* small = x->size() == 1 ? step.small(0) : nullptr;
  Size start = 0;
  for (std::size_t i = 0; i < count; ++i) {
    Fact part{.dims = *x};
    (*part.dims)[*axis] = sizes[i];
    const Size end = start + sizes[i];
    if (small != nullptr && start.constant() >= 0 && end.constant() >= start.offset() &&
        end.offset() <= length.offset()) {
      part.elements =
          Dims(small->elements->begin() + start.offset(), small->elements->begin() + end.offset());
      part.denominator = small->denominator;
    }
    step.set(std::move(part), i);
    start = end;
  }
}

void top_k(Step& step) {
  const Dims* x = step.dims(0);
  const auto axis = x != nullptr ? step.axis(x->size(), -1) : std::nullopt;
  const auto k = step.has(1) ? step.elements(1) : Dims{step.node.int_attr("k").value_or(0)};
  if (!axis || !k || k->size() != 1) return;
  step.require(Requirement::Kind::at_least, (*x)[*axis], k->front());
  Dims dims = *x;
  dims[*axis] = k->front();
  step.set(std::move(dims));
  if (step.node.output()) step.share(&step.state.fact(step.node.output()), 1);
}

/// Unique and Compress.
void select(Step& step) {
  const Dims* x = step.dims(0);
  const bool has_axis = step.node.has_attr("axis");
  const auto axis = x != nullptr ? step.axis(x->size(), 0) : std::nullopt;
  if (x == nullptr || (has_axis && !axis)) return;
  const Size all = has_axis ? (*x)[*axis] : product(*x);
  const Size count = step.node.is("Unique")
                         ? step.state.fresh(Atom::Kind::data, all.lower() >= 1 ? 1 : 0)
                         : step.state.fresh(Atom::Kind::selected);
  Dims dims = has_axis ? *x : Dims{count};
  if (has_axis) dims[*axis] = count;
  step.set(std::move(dims));
  step.set(Dims{count}, 1);
  step.set(Dims{all}, 2);
  step.set(Dims{count}, 3);
}

void one_hot(Step& step) {
  const auto depth = step.elements(1);
  if (step.dims(0) == nullptr || !depth || depth->size() != 1) return;
  Dims dims = *step.dims(0);
  const auto axis = step.axis(dims.size() + 1, -1);
  if (!axis) return;
  dims.insert(at(dims, *axis), depth->front());
  step.set(std::move(dims));
}

}  // namespace

void add_indexing(TransferTable& table) {
  table.add({"Gather"}, gather);
  table.add({"GatherElements"}, [](Step& step) { step.set_like(1); });
  table.add({"GatherND"}, gather_nd);
  table.add({"Scatter", "ScatterElements"}, scatter_elements);
  table.add({"ScatterND"}, scatter_nd);
  table.add({"Slice"}, slice);
  table.add({"Concat"}, concat);
  table.add({"Split"}, split);
  table.add({"TopK"}, top_k);
  table.add({"Compress", "Unique"}, select);
  table.add({"OneHot"}, one_hot);
  table.add({"NonZero"}, [](Step& step) {
    const Dims* x = step.dims(0);
    // Runtimes disagree on the result for a scalar.
    const Size rank = x != nullptr && !x->empty() ? std::ssize(*x) : Size::unknown();
    step.set(Dims{rank, step.state.fresh(Atom::Kind::selected)});
  });
  table.add({"NonMaxSuppression"},
            [](Step& step) { step.set(Dims{step.state.fresh(Atom::Kind::selected), 3}); });
}

}  // namespace onnx_fix::sizes
