// A scatter reduction without the `reduction` attribute: sort the updates by target, combine each
// run of equal targets pairwise until one element is left, and write those. Each round halves the
// runs, so all rounds together move the data about twice.

#include "passes/support/reshaping.h"
#include "passes/support/scatter/building.h"

namespace onnx_fix::passes::scatter {
namespace {

/// Beyond every position, also where a target keeps only the low 32 bits.
constexpr std::int64_t last_position = 0x7FFF'FFFF'7FFF'FFFF;

Expr combine(Reduction reduction, Expr a, Expr b) {
  if (reduction == Reduction::sum) return a + b;
  if (reduction == Reduction::prod) return a * b;
  const bool is_max = reduction == Reduction::max;
  if (is_float(a->dtype())) return is_max ? Max(a, b) : Min(a, b);
  // Max and Min take no integers before opset 12.
  return Where(a < b, is_max ? b : a, is_max ? a : b);
}

Expr count_of(Expr value) { return Op("Size", {value}); }
Expr positions_where(Expr mask) { return Op("Reshape", {Op("NonZero", {mask}), Ints{-1}}); }
Expr positions_in(Expr value) { return Op("Range", {0, count_of(value), 1}); }

Expr without_last(Expr value, std::int64_t axis = 0) {
  return Op("Slice", {value, Ints{0}, Ints{-1}, Ints{axis}});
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
  const Expr sorted(rw, sort.output(0));
  const Value previous = rw.concat({rw.ints({last_position - 1}), without_last(sorted)});
  const Expr opens_run = Not(Equal(sorted, previous));
  const Expr starts = positions_where(opens_run);
  const Expr opened = Op("CumSum", {opens_run.to(DType::int64), 0});
  const Expr place_in_run = positions_in(sorted) - Gather(starts, opened - 1);

  const Expr run_count = count_of(starts);
  const auto halve = [&](const Values& carried) -> Values {
    const Expr is_even = Equal(Mod(Expr(rw, carried[0]), 2), 0);
    const Expr kept = positions_where(is_even);
    const Expr next = kept + 1;
    const Value past_end = rw.constant(Tensor::of_ints(DType::boolean, {1}, {1}));
    const Expr partner = Where(Gather(rw.concat({is_even, past_end}), next), -1, next);
    const Expr places = Gather(carried[0], kept) / 2;
    return {run_count < count_of(places), places,
            combine(reduction, Gather(carried[1], kept, axis), Gather(carried[1], partner, axis))};
  };
  const Expr in_order = Gather(rw.concat({updates, padding}, axis), Expr(rw, sort.output(1)), axis);
  const Expr reduced(
      rw, rw.loop(run_count < count_of(place_in_run), {place_in_run, in_order}, halve)[1]);
  return {Gather(sorted, without_last(starts)), without_last(reduced, axis)};
}

Value write_back(Builder& rw, Reduction reduction, const Scatter& unique) {
  const Value current =
      rw.op("GatherElements", {unique.self, unique.index}, {{"axis", unique.axis}});
  const Value combined = combine(reduction, {rw, current}, {rw, unique.src});
  return reduce(rw, {unique.self, unique.index, combined, unique.axis}, Reduction::none);
}

// For a vector, or an index that moves whole rows.
Value expand_along_axis(Builder& rw, Reduction reduction, const Scatter& scatter) {
  const bool is_vector = scatter.index.rank() == 1;
  const auto axis =
      scatter.axis < 0 ? scatter.axis + scatter.index.rank().value_or(0) : scatter.axis;
  const Expr given(rw, is_vector ? rw.cast(scatter.index, DType::int64) : row_targets(rw, scatter));
  const Expr targets = Where(given < 0, given + rw.dim(scatter.self, axis), given);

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
  const Value numbered = formulas::reshaped(positions_in({rw, scatter.self}), shape);
  const Value targets =
      rw.op("GatherElements", {numbered, scatter.index}, {{"axis", scatter.axis}});
  const Value padding = rw.constant(neutral_element(reduction, scatter.src.dtype()));
  const Runs runs =
      reduce_runs(rw, reduction, rw.flatten(targets), rw.flatten(scatter.src), padding, 0);
  const Scatter flat{rw.flatten(scatter.self), runs.targets, runs.updates, 0};
  return formulas::reshaped({rw, write_back(rw, reduction, flat)}, shape);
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
