// The same operator, with its axes and indices in the form that more runtimes take.

#include "passes/lowerings/positions.h"

#include "lib/graph/traits.h"
#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// The position of the input that holds the axis or the axes.
std::optional<std::size_t> axes_input(Node node) {
  if (node.schema() == nullptr) return std::nullopt;
  const auto position = node.schema()->input_position("axes");
  return position ? position : node.schema()->input_position("axis");
}

Ints given_axes(Node node) {
  if (const auto position = axes_input(node)) return node.input(*position).ints().value_or(Ints{});
  const auto axis = node.int_attr("axis");
  return axis ? Ints{*axis} : node.ints_attr("axes").value_or(Ints{});
}

Value past_casts(Value value) {
  while (value.producer().is("Cast") && is_integer(value.producer().input(0).dtype()))
    value = value.producer().input(0);
  return value;
}

bool is_never_negative(Value given, int depth) {
  const Value value = past_casts(given);
  if (const auto known = value.ints())
    return std::ranges::all_of(*known, [](auto i) { return i >= 0; });
  const Node node = value.producer();
  if (is_unsigned(value.dtype()) || node.is("ArgMax") || node.is("ArgMin") || node.is("NonZero") ||
      node.is("Shape") || node.is("Abs") || (node.is("TopK") && value == node.output(1)))
    return true;
  if (depth == 0) return false;
  const auto holds_for = [&](Value input) { return is_never_negative(input, depth - 1); };
  if (node.is("Where")) {
    // One that is still negative after this was out of range.
    const Node test = node.input(0).producer();
    return test.is("Less") && test.input(1).uniform() == 0 &&
           past_casts(node.input(1)).producer().is("Add") &&
           past_casts(test.input(0)) == past_casts(node.input(2));
  }
  if (node.is("Range")) return holds_for(node.input(0)) && holds_for(node.input(2));
  if (node.is("Add") || node.is("Mul") || node.is("Concat"))
    return std::ranges::all_of(node.inputs(), holds_for);
  return has_trait(node, Trait::rearranges) && holds_for(node.input(0));
}

/// The indices of a Gather or a Scatter, counted from the front.
Expr wrapped_indices(const Site& s) {
  const Expr index = s.input(1);
  if (!may_have_negative_indices(s.node)) return index;
  Values sizes;
  if (s.node.op().ends_with("ND")) {
    const auto first = s.integer("batch_dims");
    const auto depth = index->dim(-1).value_or(0);
    require(depth > 0 && first >= 0 && depth <= s.rank() - first,
            "the length of its index tuples is not known");
    for (const auto axis : counting(first, first + depth)) sizes.push_back(s.x.size(axis));
  } else {
    sizes.push_back(s.x.size(s.integer("axis")).squeeze({0}));
  }
  Value all = folded(s.b, s.b.cast(s.b.concat(sizes), index->dtype()));
  // tract keeps sizes in a type of its own, even through a Cast to int64.
  if (!all.constant() && s.b.opset() >= 15) all = s.b.op("CastLike", {all, index});
  return {s.b, folded(s.b, Where(index < 0, index + all, index))};
}

Expr first_along(const Site& s, Value value, std::int64_t axis, Value count) {
  return {s.b, s.b.slice(value, s.ints({0}), folded(s.b, count), {axis})};
}

}  // namespace

bool has_negative_axis(Node node) {
  return std::ranges::any_of(given_axes(node), [](auto axis) { return axis < 0; });
}

bool may_have_negative_indices(Node node) {
  constexpr int depth = 8;
  return !is_never_negative(node.input(1), depth);
}

bool may_have_longer_indices(Node scatter) {
  const auto axis = scatter.int_attr("axis").value_or(0);
  const auto slots = scatter.input(0).dim(axis);
  const auto updates = scatter.input(1).dim(axis);
  if (slots && updates) return updates > slots;
  // As `scatter_into_longer_data` leaves it.
  Node data = scatter.input(0).producer();
  if (data.is("Cast")) data = data.input(0).producer();
  return !data.is("Concat") || data.role() == Role::original || data.input_count() != 2 ||
         data.input(1).uniform() != 0 || data.int_attr("axis") != axis;
}

bool has_narrower_indices(Node node) {
  const auto rank = node.input(0).rank().value_or(0);
  const auto own = node.int_attr("axis").value_or(0);
  return std::ranges::any_of(counting(0, rank), [&](auto axis) {
    const auto size = node.input(1).dim(axis);
    return axis != own && axis - rank != own && size && size < node.input(0).dim(axis);
  });
}

Results axes_from_front(Site& s) {
  const Ints given = given_axes(s.node);
  Ints axes = given;
  const auto rank = s.rank() + (s.node.is("Unsqueeze") ? std::ssize(axes)
                                : s.node.is("OneHot")  ? 1
                                                       : 0);
  for (auto& axis : axes) axis += axis < 0 ? rank : 0;
  if (s.node.is("Squeeze") || s.node.is("Unsqueeze")) std::ranges::sort(axes);
  require_form(axes != given, "its axes count from the front");
  Values inputs = s.inputs();
  Attrs attrs;
  if (const auto at = axes_input(s.node)) {
    const Ints dims = inputs[*at].static_shape().value_or(Ints{});
    inputs[*at] = s.b.constant(Tensor::of_ints(inputs[*at].dtype(), dims, axes));
  } else {
    attrs.push_back(s.node.has_attr("axis") ? Attr{"axis", axes.front()} : Attr{"axes", axes});
  }
  return s.b.copy(s.node, inputs, attrs).producer().outputs();
}

Results along_last_axis(Site& s) {
  const auto axis = s.axis(s.integer("axis"));
  const auto last = s.rank() - 1;
  require_form(axis != last && (s.version() >= 13 || !s.node.op().ends_with("max")),
               "its axis is the last");
  Ints swap = counting(0, s.rank());
  std::swap(swap[static_cast<std::size_t>(axis)], swap.back());
  Values results = s.b.copy(s.node, {Transpose(s.x, swap)}, {{"axis", last}}).producer().outputs();
  for (Value& result : results) result = Transpose(Expr(s.b, result), swap);
  return results;
}

Results indices_from_front(Site& s) {
  require_form(may_have_negative_indices(s.node), "its indices are never negative");
  return s.b.copy(s.node, {s.x, wrapped_indices(s)});
}

// No index points into what is added, and so it is cut off again.
Results scatter_into_longer_data(Site& s) {
  require_form(may_have_longer_indices(s.node), "its indices are no longer than its data");
  const auto axis = s.axis(s.integer("axis"));
  Values sizes;
  for (const auto other : counting(0, s.rank()))
    sizes.push_back((other == axis ? s.input(1) : s.x).size(other));
  const Value room = s.b.full(folded(s.b, s.b.concat(sizes)), 0, s.dtype());
  const Value longer =
      s.b.copy(s.node, {s.b.concat({s.x, room}, axis), wrapped_indices(s)}, {{"axis", axis}});
  return first_along(s, longer, axis, s.x.size(axis));
}

// The indices reach only the first rows of the other axes.
Results elements_of_a_part(Site& s) {
  require_form(has_narrower_indices(s.node), "its indices are as wide as its data");
  Expr part = s.x;
  std::vector<std::pair<std::int64_t, Value>> rests;
  for (const auto axis : counting(0, s.rank())) {
    const auto count = s.input(1)->dim(axis);
    if (axis == s.axis(s.integer("axis")) || !count || !(count < s.x->dim(axis))) continue;
    rests.emplace_back(axis, s.b.slice(part, s.ints({*count}), s.ints({to_the_end}), {axis}));
    part = first_along(s, part, axis, s.ints({*count}));
  }
  Value result = s.b.copy(s.node, {part});
  for (; s.node.is("ScatterElements") && !rests.empty(); rests.pop_back())
    result = s.b.concat({result, rests.back().second}, rests.back().first);
  return result;
}

// The positions that a Slice with a step takes, as a Range.
Results slice_by_range(Site& s) {
  const Ints steps = s.list("steps");
  require_form(std::ranges::count(steps, 1) < std::ssize(steps), "it has no step");
  const Ints axes = s.input(3) ? s.list("axes") : counting(0, std::ssize(steps));
  require(axes.size() == steps.size() && std::ranges::count(steps, 0) == 0,
          "its axes do not fit its steps");
  Expr result = s.x;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Expr size = s.x.size(axes[i]).squeeze({0});
    const auto bound = [&](std::size_t position, std::int64_t least) {
      const Expr given =
          Gather(s.input(position), s.b.integer(static_cast<std::int64_t>(i))).to(DType::int64);
      const Expr from_front = Max(Where(given < 0, given + size, given), least);
      return Expr(s.b, folded(s.b, Min(from_front, steps[i] < 0 ? size - 1 : size)));
    };
    result = Gather(result, Op("Range", {bound(1, 0), bound(2, steps[i] < 0 ? -1 : 0), steps[i]}),
                    axes[i]);
  }
  return result;
}

}  // namespace onnx_fix::passes::lowerings
