// Reductions, and the operators that are built on one. Sums of half precision are taken in float32.

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// The axes of ReduceSum or one of its kin.
struct Reduction {
  explicit Reduction(const Site& s)
      : x(s.x), axes(s.list("axes")), keeps(s.integer("keepdims") != 0) {
    if (!axes.empty() || s.integer("noop_with_empty_axes") == 0) return;
    // Over an added axis of one element, the norms still take their squares and logarithms.
    x = x.unsqueeze({0});
    axes = {0};
    keeps = false;
  }

  [[nodiscard]] Expr wide() const { return formulas::widened(x.builder(), x); }
  [[nodiscard]] Expr apply(std::string_view op, Expr terms) const {
    return terms.reduce(op, axes, keeps);
  }
  [[nodiscard]] Expr sum(Expr terms) const { return apply("ReduceSum", terms); }

  /// The number of terms in each result, or -1 if that is known only at run time.
  [[nodiscard]] double fixed_count() const {
    if (!x->rank()) return -1;
    double count = 1;
    for (const auto axis : axes.empty() ? counting(0, x->rank().value_or(0)) : axes) {
      if (!x->dim(axis)) return -1;
      count *= static_cast<double>(x->dim(axis).value_or(0));
    }
    return count;
  }

  Expr x;
  /// Empty means all.
  Ints axes;
  bool keeps;
};

}  // namespace

Results reduce_mean_by_sum(Site& s) {
  const Reduction reduction(s);
  const double fixed = reduction.fixed_count();
  require(fixed > 0 || is_float(s.dtype()), "an integer might be divided by 0");
  const Expr x = reduction.wide();
  const Expr count = fixed >= 0 ? x.number(fixed) : reduction.sum(formulas::ones_like(x));
  return (reduction.sum(x) / count).to(s.dtype());
}

Results reduce_sum_by_mean(Site& s) {
  const Reduction reduction(s);
  require(is_float(s.dtype()) && reduction.fixed_count() > 0,
          "the number of its terms is not fixed");
  return (reduction.apply("ReduceMean", reduction.wide()) * reduction.fixed_count()).to(s.dtype());
}

Results reduce_sum_by_matmul(Site& s) {
  const Reduction reduction(s);
  require(reduction.x->data() == s.x->data(), "it reduces no axis");
  const Ints axes = reduction.axes.empty() ? counting(0, s.rank()) : reduction.axes;
  Expr result = axes.size() > 1 ? s.wide() : s.x;
  for (const auto axis : axes) {
    const auto size = s.size(axis);
    const Value ones = s.b.constant(
        Tensor::of_ints(result->dtype(), {size, 1}, Ints(static_cast<std::size_t>(size), 1)));
    Ints swap = counting(0, s.rank());
    std::swap(swap[static_cast<std::size_t>(s.axis(axis))], swap.back());
    const auto swapped = [&](Expr value) {
      return s.axis(axis) == s.rank() - 1 ? value : Transpose(value, swap);
    };
    result = swapped(MatMul(swapped(result), ones));
  }
  return (reduction.keeps ? result : result.squeeze(axes)).to(s.dtype());
}

// -1 - x turns the order of integers around without overflow.
Results reduce_extreme_by_opposite(Site& s) {
  require(is_float(s.dtype()) || is_integer(s.dtype()), "its input is no number");
  const Reduction reduction(s);
  const auto mirrored = [&](Expr value) { return is_float(s.dtype()) ? -value : -1 - value; };
  return mirrored(
      reduction.apply(s.node.is("ReduceMin") ? "ReduceMax" : "ReduceMin", mirrored(reduction.x)));
}

Results reduce_norm(Site& s) {
  const Reduction reduction(s);
  const bool takes_root = s.node.is("ReduceL2");
  require(is_float(s.dtype()) || !takes_root, "its input is no float");
  const Expr x = reduction.wide();
  const Expr total = reduction.sum(s.node.is("ReduceL1") ? Abs(x) : x * x);
  return (takes_root ? Sqrt(total) : total).to(s.dtype());
}

Results reduce_log_sum(Site& s) {
  const Reduction reduction(s);
  return Log(reduction.sum(reduction.wide())).to(s.dtype());
}

Results reduce_log_sum_exp(Site& s) {
  require(is_float(s.dtype()), "its input is no float");
  const Reduction reduction(s);
  const Expr x = reduction.wide();
  const Expr peak = x.reduce("ReduceMax", reduction.axes, true);
  // An infinite peak would make its own term NaN.
  const Expr shift = Where(Abs(peak) < infinity, peak, 0);
  const Expr offset = reduction.keeps ? shift : reduction.apply("ReduceMax", shift);
  return (Log(reduction.sum(Exp(x - shift))) + offset).to(s.dtype());
}

// Before opset 13 these work on all the axes from `axis` on.
Results softmax(Site& s) {
  const auto axis = s.integer("axis");
  const auto first = s.x->rank() || (s.version() < 13 && axis >= 0) ? s.axis(axis) : axis;
  const Ints axes = s.version() < 13 ? counting(first, first < 0 ? 0 : s.rank()) : Ints{first};
  const Expr x = s.wide();
  const Expr shifted = x - x.reduce("ReduceMax", axes, true);
  const Expr terms = Exp(shifted);
  const Expr total = terms.reduce("ReduceSum", axes, true);
  return (s.node.is("Softmax") ? terms / total : shifted - Log(total)).to(s.dtype());
}

Results global_pool_by_reduction(Site& s) {
  const Ints axes = counting(2, s.rank());
  if (axes.empty()) return s.x;
  return s.x.reduce(s.node.is("GlobalMaxPool") ? "ReduceMax" : "ReduceMean", axes, true);
}

Results global_lp_pool(Site& s) {
  require(s.rank() > 2, "its input has no spatial axis");
  const auto p = static_cast<double>(s.integer("p"));
  const Expr total = Pow(Abs(s.wide()), p).reduce("ReduceSum", counting(2, s.rank()), true);
  return Pow(total, 1 / p).to(s.dtype());
}

Results global_pool_by_window(Site& s) {
  Ints kernel = counting(2, s.rank());
  for (auto& axis : kernel) axis = s.size(axis);
  return Op(s.node.is("GlobalMaxPool") ? "MaxPool" : "AveragePool", {s.x},
            {{"kernel_shape", kernel}});
}

// The first or last of the positions that hold the extreme, which float32 counts exactly.
Results arg_extreme(Site& s) {
  const auto axis = s.axis(s.integer("axis"));
  const auto size = s.size(axis);
  const bool takes_last = s.integer("select_last_index") != 0;
  const Expr misses = s.node.is("ArgMax") ? s.x < s.x.reduce("ReduceMax", {axis}, true)
                                          : s.x > s.x.reduce("ReduceMin", {axis}, true);
  const Expr positions =
      along(s.b, Tensor::of_ints(DType::float32, {}, counting(0, size)), axis, s.rank());
  return Where(misses, takes_last ? -1 : size, positions)
      .reduce(takes_last ? "ReduceMax" : "ReduceMin", {axis}, s.integer("keepdims") != 0)
      .to(DType::int64);
}

// Each step adds the sums so far to themselves, shifted twice as far as before.
Results cumulative_sum(Site& s) {
  const Ints axes = s.list("axis");
  require(axes.size() == 1, "its axis is not one number");
  const auto axis = s.axis(axes.front());
  const auto shifted = [&](Expr value, std::int64_t distance) {
    const bool reverse = s.integer("reverse") != 0;
    Ints pads(static_cast<std::size_t>(2 * s.rank()), 0);
    pads[static_cast<std::size_t>(reverse ? axis + s.rank() : axis)] = distance;
    const auto start = reverse ? distance : 0;
    return Op("Slice",
              {Op("Pad", {value, pads}), Ints{start}, Ints{start + s.size(axis)}, Ints{axis}});
  };
  Expr sums = s.wide();
  if (s.integer("exclusive") != 0) sums = shifted(sums, 1);
  for (std::int64_t distance = 1; distance < s.size(axis); distance *= 2)
    sums = sums + shifted(sums, distance);
  return sums.to(s.dtype());
}

// Before opset 13 it works on all the axes from `axis` on.
Results hardmax(Site& s) {
  const auto axis = s.axis(s.integer("axis"));
  const bool merges = s.version() < 13 && axis < s.rank() - 1;
  const Expr count(s.b,
                   folded(s.b, size_of_axes(s.x, counting(axis, merges ? s.rank() : axis + 1))));
  const Expr x = merges ? reshaped(s, s.x, axis, {count}) : s.x;
  const Expr positions = Op("Range", {0, Expr(s.b, folded(s.b, count.squeeze({0}))), 1});
  const Expr ones = Equal(Op("ArgMax", {x}, {{"axis", axis}}),
                          positions.unsqueeze(counting(1, merges ? 1 : s.rank() - axis)))
                        .to(s.dtype());
  return merges ? reshaped(ones, folded(s.b, s.b.shape(s.x))) : ones;
}

Results arg_extreme_from_the_end(Site& s) {
  require_form(s.integer("select_last_index") != 0, "it takes the first of equal elements");
  const Ints axis{s.axis(s.integer("axis"))};
  const Expr flipped = Op("Slice", {s.x, Ints{-1}, Ints{-to_the_end}, axis, Ints{-1}});
  const Expr last(s.b, folded(s.b, s.x.size(axis.front()).squeeze({0}) - 1));
  return last - s.b.copy(s.node, {flipped}, {{"select_last_index", std::int64_t{0}}});
}

}  // namespace onnx_fix::passes::lowerings
