#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "lib/sizes/sizes.h"
#include "passes/spec/versions/steps.h"
#include "passes/support/formulas.h"

namespace onnx_fix::passes::versions {
namespace {

std::size_t axis_position(const Draft& draft, std::int64_t axis) {
  require(axis >= -draft.rank() && axis < draft.rank(), "its axis is out of range");
  return static_cast<std::size_t>(axis < 0 ? axis + draft.rank() : axis);
}

bool has_no_zero(const std::optional<Ints>& sizes) {
  return sizes && std::ranges::count(*sizes, 0) == 0;
}

/// Whether a Reshape without `allowzero` can give Flatten's matrix the shape of `x` again. It reads
/// a 0 as the matrix's own size at that position, which is 0 too only in the first two.
bool is_restored_when_empty(Value x, std::int64_t axis) {
  if (!x.rank()) return false;
  if (axis < 0) axis += *x.rank();
  for (std::int64_t i = 0; i < *x.rank(); ++i) {
    const bool is_copied = (i == 0 && axis >= 1) || (i == 1 && axis <= 1);
    if (!is_copied && x.dim(i).value_or(0) == 0) return false;
  }
  return true;
}

/// Softmax or LogSoftmax over the axes from `axis` on, which needs no Reshape.
Value softmax_by_reductions(const Draft& draft, std::int64_t axis) {
  Builder& rw = draft.rw();
  const auto first = static_cast<std::int64_t>(axis_position(draft, axis));
  Ints axes(static_cast<std::size_t>(draft.rank() - first));
  std::iota(axes.begin(), axes.end(), first);
  const Expr x = formulas::widened(rw, draft.input(0));
  const Expr shifted = x - x.reduce("ReduceMax", axes, true);
  const Expr powers = Exp(shifted);
  const Expr sum = powers.reduce("ReduceSum", axes, true);
  return (draft.node().is("LogSoftmax") ? shifted - Log(sum) : powers / sum).to(draft.dtype());
}

}  // namespace

bool is_innermost_axis(Value value, std::int64_t axis) {
  const auto rank = value.rank();
  if (!rank || axis < -*rank || axis >= *rank) return axis == -1;
  for (auto later = (axis < 0 ? axis + *rank : axis) + 1; later < *rank; ++later) {
    if (value.dim(later) != 1) return false;
  }
  return true;
}

// Before opset 13 Softmax works on all the axes from `axis` on, and the default is 1, not -1.
void softmax_to_one_axis(Draft& draft) {
  const auto axis = draft.get_int("axis", 1);
  if (is_innermost_axis(draft.node().input(0), axis)) {
    if (!draft.has_attr("axis")) draft.set_attr("axis", axis);
    return;
  }
  Builder& rw = draft.rw();
  const Value x = draft.node().input(0);
  if (rw.opset() < 14 && !is_restored_when_empty(x, axis)) {
    if (x.rank() && is_float(x.dtype()) && !draft.node().is("Hardmax")) {
      draft.replace_with({softmax_by_reductions(draft, axis)});
      return;
    }
    draft.assume("its input is never empty");
  }
  const Value rows = rw.op("Flatten", {draft.input(0)}, {{"axis", axis}});
  const Value result = rw.op(draft.node().op(), {rows}, {{"axis", 1}});
  draft.replace_with({rw.reshape(result, rw.shape(draft.input(0)))});
}

void softmax_to_trailing_axes(Draft& draft) {
  const auto axis = draft.get_int("axis", -1);
  if (is_innermost_axis(draft.node().input(0), axis)) {
    if (!draft.has_attr("axis")) draft.set_attr("axis", axis);
    return;
  }
  Ints swap(static_cast<std::size_t>(draft.rank()));
  std::iota(swap.begin(), swap.end(), 0);
  std::swap(swap[axis_position(draft, axis)], swap[swap.size() - 1]);
  Builder& rw = draft.rw();
  const Value last = rw.op("Transpose", {draft.input(0)}, {{"perm", swap}});
  const Value result = rw.op(draft.node().op(), {last}, {{"axis", draft.rank() - 1}});
  draft.replace_with({rw.op("Transpose", {result}, {{"perm", swap}})});
}

void split_state_count(Draft& draft) {
  if (!draft.input(1)) draft.set_attr("num_outputs", std::ssize(draft.node().outputs()));
}

// `num_outputs` lets the last part be smaller, where the older Split needs equal parts or sizes.
void split_without_count(Draft& draft) {
  if (!draft.has_attr("num_outputs")) return;
  const auto parts = std::ssize(draft.node().outputs());
  require(parts > 0 && draft.get_int("num_outputs", 0) == parts && !draft.input(1),
          "num_outputs disagrees with its outputs or sizes");
  draft.remove_attr("num_outputs");

  Builder& rw = draft.rw();
  const auto axis = draft.get_int("axis", 0);
  if (const auto length = draft.node().input(0).dim(axis)) {
    if (*length % parts == 0) return;
    Ints sizes(static_cast<std::size_t>(parts), (*length / parts) + 1);
    sizes.back() = *length - (sizes.front() * (parts - 1));
    require(sizes.back() >= 0, "the axis is too short for that many parts");
    draft.set_input(1, rw.ints(sizes));
    return;
  }
  if (rw.opset() < 13) {
    draft.assume("its input splits into equal parts");
    return;
  }
  const Value length = rw.dim(draft.input(0), axis);
  const Value size = rw.div(rw.add(length, rw.ints({parts - 1})), rw.ints({parts}));
  Values sizes(static_cast<std::size_t>(parts), size);
  sizes.back() = rw.sub(length, rw.mul(size, rw.ints({parts - 1})));
  draft.set_input(1, rw.concat(sizes));
}

void shape_without_range(Draft& draft) {
  const auto start = draft.get_int("start", 0);
  if (start == 0 && !draft.has_attr("end")) return;
  Builder& rw = draft.rw();
  const auto end = draft.get_int("end", std::numeric_limits<std::int64_t>::max());
  draft.replace_with({rw.slice(rw.shape(draft.input(0)), rw.ints({start}), rw.ints({end}), {0})});
}

// Without `allowzero`, a 0 in the shape copies the input's size.
void reshape_without_allowzero(Draft& draft) {
  if (draft.get_int("allowzero", 0) == 0) return;
  draft.remove_attr("allowzero");
  const Node node = draft.node();
  const auto shape = node.input(1).ints();
  if (has_no_zero(shape) || has_no_zero(node.input(0).static_shape())) return;
  require(!shape, "its shape holds a 0");
  if (sizes::ignores_allowzero(node)) return;
  draft.assume("its input is never empty");
}

void pad_without_axes(Draft& draft) {
  if (!draft.input(3)) return;
  const Ints axes = draft.constant_ints(3, "axes");
  // Where each pad of the full list comes from; the slot after the given pads holds a 0.
  const auto rank = static_cast<std::size_t>(draft.rank());
  Ints source(2 * rank, 2 * std::ssize(axes));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    source[axis_position(draft, axes[i])] = static_cast<std::int64_t>(i);
    source[axis_position(draft, axes[i]) + rank] = static_cast<std::int64_t>(i + axes.size());
  }
  Builder& rw = draft.rw();
  const Value pads = rw.op("Gather", {rw.concat({draft.input(1), rw.ints({0})}), rw.ints(source)});
  const auto known = pads.ints();
  draft.set_input(1, known ? rw.ints(*known) : pads);
  draft.set_input(3, {});
}

void pad_without_wrap(Draft& draft) {
  require(draft.get_string("mode", "") != "wrap", "mode=\"wrap\" needs opset 19");
}

// Before opset 7 the second input could be lined up with any axis of the first.
void scatter_to_elements(Draft& draft) {
  const Attrs attrs{{"axis", draft.get_int("axis", 0)}};
  draft.replace_with(
      {draft.rw().copy_as(draft.node(), "ScatterElements", draft.inputs(), attrs).output()});
}

// Opset 23 broadcasts a mask of one column over the keys, and opset 24 masks the other keys.
void attention_broadcast_mask(Draft& draft) {
  const Node node = draft.node();
  if (!node.input(3) || node.input(3).dim(-1).value_or(1) != 1) return;
  const auto& mask = node.input(3).type().shape;
  const auto& keys = node.input(1).type().shape;
  if (!node.input(4) && mask && !mask->empty() && keys && keys->size() >= 2 &&
      same_dim(mask->back(), (*keys)[keys->size() - 2])) {
    return;
  }
  Builder& rw = draft.rw();
  Value length = rw.dim(draft.input(1), -2);
  if (draft.input(4)) length = rw.add(length, rw.dim(draft.input(4), -2));
  draft.set_input(3, rw.op("Expand", {draft.input(3), length}));
}

// From opset 24 a mask may be shorter than the keys.
void attention_with_whole_mask(Draft& draft) {
  const Node node = draft.node();
  if (!node.input(3)) return;
  const auto masked = node.input(3).dim(-1);
  const auto keys = node.input(1).dim(-2);
  const auto past = node.input(4) ? node.input(4).dim(-2) : 0;
  if (masked && keys && past) {
    require(*masked - *past == *keys, "a mask that is shorter than the keys needs opset 24");
  } else {
    draft.assume("its mask is as long as its keys");
  }
}

}  // namespace onnx_fix::passes::versions
