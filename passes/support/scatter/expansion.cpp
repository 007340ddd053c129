// A scatter reduction without the `reduction` attribute: sort the updates by target, combine each
// run of equal targets pairwise until one element is left, and write those. Each round halves the
// runs, so all rounds together move the data about twice.

#include <limits>

#include "passes/support/scatter/building.h"

namespace onnx_fix::passes::scatter {
namespace {

constexpr auto last_position = std::numeric_limits<std::int64_t>::max();

Value combine(Builder& rw, Reduction reduction, Value a, Value b) {
  if (reduction == Reduction::sum) return rw.add(a, b);
  if (reduction == Reduction::prod) return rw.mul(a, b);
  const bool is_max = reduction == Reduction::max;
  if (is_float(a.dtype())) return rw.op(is_max ? "Max" : "Min", {a, b});
  // Max and Min take no integers before opset 12.
  return rw.where(rw.less(a, b), is_max ? b : a, is_max ? a : b);
}

Value take(Builder& rw, Value from, Value positions, std::int64_t axis = 0) {
  return rw.op("Gather", {from, positions}, {{"axis", axis}});
}

Value positions_where(Builder& rw, Value mask) { return rw.flatten(rw.op("NonZero", {mask})); }

Value positions_in(Builder& rw, Value value) {
  return rw.op("Range", {rw.integer(0), rw.op("Size", {value}), rw.integer(1)});
}

Value without_last(Builder& rw, Value value, std::int64_t axis = 0) {
  return rw.slice(value, rw.ints({0}), rw.ints({-1}), {axis});
}

struct Runs {
  Value targets;  // each once
  Value updates;  // one for each target, along the axis
};

// `padding` is one neutral update. It gets a run of its own at the end, so that an update without a
// partner has one, and no tensor on the way is empty.
Runs reduce_runs(Builder& rw, Reduction reduction, Value targets, Value updates, Value padding,
                 std::int64_t axis) {
  const Value keys = rw.concat({targets, rw.ints({last_position})});
  const Node sort = rw.node("TopK", {keys, rw.shape(keys)}, {{"axis", 0}, {"largest", 0}}, 2);
  const Value sorted = sort.output(0);
  const Value previous = rw.concat({rw.ints({last_position - 1}), without_last(rw, sorted)});
  const Value opens_run = rw.op("Not", {rw.equal(sorted, previous)});
  const Value starts = positions_where(rw, opens_run);
  const Value opened = rw.op("CumSum", {rw.cast(opens_run, DType::int64), rw.integer(0)});
  const Value place_in_run =
      rw.sub(positions_in(rw, sorted), take(rw, starts, rw.sub(opened, rw.integer(1))));

  const Value run_count = rw.op("Size", {starts});
  const auto has_long_run = [&](Value places) {
    return rw.less(run_count, rw.op("Size", {places}));
  };
  const auto halve = [&](const Values& carried) -> Values {
    const Value is_even = rw.equal(rw.op("Mod", {carried[0], rw.integer(2)}), rw.integer(0));
    const Value kept = positions_where(rw, is_even);
    const Value next = rw.add(kept, rw.integer(1));
    const Value past_end = rw.constant(Tensor::of_ints(DType::boolean, {1}, {1}));
    const Value is_alone = take(rw, rw.concat({is_even, past_end}), next);
    const Value partner = rw.where(is_alone, rw.integer(-1), next);
    const Value places = rw.div(take(rw, carried[0], kept), rw.integer(2));
    return {has_long_run(places), places,
            combine(rw, reduction, take(rw, carried[1], kept, axis),
                    take(rw, carried[1], partner, axis))};
  };
  const Value in_order = take(rw, rw.concat({updates, padding}, axis), sort.output(1), axis);
  const Value reduced = rw.loop(has_long_run(place_in_run), {place_in_run, in_order}, halve)[1];
  return {take(rw, sorted, without_last(rw, starts)), without_last(rw, reduced, axis)};
}

Value write_back(Builder& rw, Reduction reduction, const Scatter& unique) {
  const Value current =
      rw.op("GatherElements", {unique.self, unique.index}, {{"axis", unique.axis}});
  const Value combined = combine(rw, reduction, current, unique.src);
  return reduce(rw, {unique.self, unique.index, combined, unique.axis}, Reduction::none);
}

// For a vector, or an index that moves whole rows.
Value expand_along_axis(Builder& rw, Reduction reduction, const Scatter& scatter) {
  const bool is_vector = scatter.index.rank() == 1;
  const auto axis =
      scatter.axis < 0 ? scatter.axis + scatter.index.rank().value_or(0) : scatter.axis;
  const Value given = is_vector ? rw.cast(scatter.index, DType::int64) : row_targets(rw, scatter);
  const Value wrapped = rw.add(given, rw.dim(scatter.self, axis));
  const Value targets = rw.where(rw.less(given, rw.integer(0)), wrapped, given);

  const Value padding =
      rw.op("ConstantOfShape", {shape_with(rw, scatter.src, scatter, rw.ints({1}))},
            {{"value", neutral_element(reduction, scatter.src.dtype())}});
  const Runs runs = reduce_runs(rw, reduction, targets, scatter.src, padding, axis);
  const Value index =
      is_vector ? runs.targets
                : rw.op("Expand", {along_axis(rw, runs.targets, scatter), rw.shape(runs.updates)});
  return write_back(rw, reduction, {scatter.self, index, runs.updates, axis});
}

// For any index, and without knowing the rank.
Value expand_flattened(Builder& rw, Reduction reduction, const Scatter& scatter) {
  const Value shape = rw.shape(scatter.self);
  const Value numbered = rw.reshape(positions_in(rw, scatter.self), shape);
  const Value targets =
      rw.op("GatherElements", {numbered, scatter.index}, {{"axis", scatter.axis}});
  const Value padding = rw.constant(neutral_element(reduction, scatter.src.dtype()));
  const Runs runs =
      reduce_runs(rw, reduction, rw.flatten(targets), rw.flatten(scatter.src), padding, 0);
  return rw.reshape(
      write_back(rw, reduction, {rw.flatten(scatter.self), runs.targets, runs.updates, 0}), shape);
}

}  // namespace

Value expand(Builder& rw, const Scatter& scatter, Reduction reduction) {
  const DType dtype = scatter.self.dtype();
  const DType working = working_type(dtype);
  // Sorting would pair a larger `src` with the wrong targets, where the runtime refuses it.
  const Value src = with_matching_src(rw, scatter).src;
  const Scatter widened{rw.cast(scatter.self, working), scatter.index, rw.cast(src, working),
                        scatter.axis};
  const bool keeps_layout = scatter.index.rank() == 1 || moves_whole_rows(scatter);
  return rw.cast(keeps_layout ? expand_along_axis(rw, reduction, widened)
                              : expand_flattened(rw, reduction, widened),
                 dtype);
}

}  // namespace onnx_fix::passes::scatter
