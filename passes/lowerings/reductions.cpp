// Reductions, and the operators that are built on one. Sums of half precision are taken in float32.

#include <algorithm>
#include <limits>

#include "passes/lowerings/lowerings.h"
#include "passes/support/formulas.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// The axes of ReduceSum or one of its kin.
struct Reduction {
  explicit Reduction(const Site& s)
      : b(s.b), x(s.x), axes(s.list("axes")), keeps(s.integer("keepdims") != 0) {
    if (!axes.empty() || s.integer("noop_with_empty_axes") == 0) return;
    // Over an added axis of one element, the norms still take their squares and logarithms.
    x = b.unsqueeze(x, {0});
    axes = {0};
    keeps = false;
  }

  [[nodiscard]] Value apply(std::string_view op, Value value) const {
    return b.reduce(op, value, axes, keeps);
  }

  /// The number of terms in each result, or -1 if that is known only at run time.
  [[nodiscard]] double fixed_count() const {
    if (!x.rank()) return -1;
    double count = 1;
    for (const auto axis : axes.empty() ? formulas::counting(0, x.rank().value_or(0)) : axes) {
      if (!x.dim(axis)) return -1;
      count *= static_cast<double>(x.dim(axis).value_or(0));
    }
    return count;
  }

  /// That number, in the type of `terms`.
  [[nodiscard]] Value count(Value terms) const {
    require(fixed_count() > 0 || is_float(terms.dtype()), "an integer might be divided by 0");
    return fixed_count() >= 0 ? b.scalar(fixed_count(), terms.dtype())
                              : apply("ReduceSum", formulas::ones_like({b, terms}));
  }

  Builder& b;
  Value x;
  /// Empty means all.
  Ints axes;
  bool keeps;
};

}  // namespace

Results reduce_mean_by_sum(Site& s) {
  const Reduction reduction(s);
  const Value x = formulas::widened(s.b, reduction.x);
  const Value total = reduction.apply("ReduceSum", x);
  return s.b.cast(s.b.div(total, reduction.count(x)), s.dtype());
}

Results reduce_sum_by_mean(Site& s) {
  const Reduction reduction(s);
  require(is_float(s.dtype()) && reduction.fixed_count() > 0,
          "the number of its terms is not fixed");
  const Value x = formulas::widened(s.b, reduction.x);
  const Value mean = reduction.apply("ReduceMean", x);
  return s.b.cast(s.b.mul(mean, reduction.count(x)), s.dtype());
}

Results reduce_sum_by_matmul(Site& s) {
  const Reduction reduction(s);
  require(reduction.x == s.x, "it reduces no axis");
  const Ints axes = reduction.axes.empty() ? formulas::counting(0, s.rank()) : reduction.axes;
  Value result = s.x;
  for (const auto axis : axes) {
    const auto size = s.size(axis);
    const Value ones = s.b.constant(
        Tensor::of_ints(s.dtype(), {size, 1}, Ints(static_cast<std::size_t>(size), 1)));
    Ints swap = formulas::counting(0, s.rank());
    std::swap(swap[static_cast<std::size_t>(s.axis(axis))], swap.back());
    const auto swapped = [&](Value value) {
      if (s.axis(axis) == s.rank() - 1) return value;
      return s.b.op("Transpose", {value}, {{"perm", swap}});
    };
    result = swapped(s.b.op("MatMul", {swapped(result), ones}));
  }
  return reduction.keeps ? result : s.b.squeeze(result, axes);
}

// -1 - x turns the order of integers around without overflow.
Results reduce_extreme_by_opposite(Site& s) {
  require(is_float(s.dtype()) || is_integer(s.dtype()), "its input is no number");
  const Reduction reduction(s);
  const auto mirrored = [&](Value value) {
    return is_float(s.dtype()) ? s.call("Neg", value)
                               : s.b.sub(s.b.constant(Tensor::of_ints(s.dtype(), {}, {-1})), value);
  };
  return mirrored(
      reduction.apply(s.node.is("ReduceMin") ? "ReduceMax" : "ReduceMin", mirrored(reduction.x)));
}

Results reduce_norm(Site& s) {
  const Reduction reduction(s);
  const bool takes_root = s.node.is("ReduceL2");
  require(is_float(s.dtype()) || !takes_root, "its input is no float");
  const Value x = formulas::widened(s.b, reduction.x);
  const Value total =
      reduction.apply("ReduceSum", s.node.is("ReduceL1") ? s.call("Abs", x) : s.b.mul(x, x));
  return s.b.cast(takes_root ? s.call("Sqrt", total) : total, s.dtype());
}

Results reduce_log_sum(Site& s) {
  const Reduction reduction(s);
  return s.b.cast(s.call("Log", reduction.apply("ReduceSum", formulas::widened(s.b, reduction.x))),
                  s.dtype());
}

Results reduce_log_sum_exp(Site& s) {
  require(is_float(s.dtype()), "its input is no float");
  Builder& b = s.b;
  const Reduction reduction(s);
  const Value x = formulas::widened(b, reduction.x);
  const Value peak = b.reduce("ReduceMax", x, reduction.axes, true);
  // An infinite peak would make its own term NaN.
  const Value is_finite =
      b.less(s.call("Abs", peak), b.scalar(std::numeric_limits<double>::infinity(), x.dtype()));
  const Value shift = b.where(is_finite, peak, b.scalar(0, x.dtype()));
  const Value total = reduction.apply("ReduceSum", s.call("Exp", b.sub(x, shift)));
  return b.cast(
      b.add(s.call("Log", total), reduction.keeps ? shift : reduction.apply("ReduceMax", shift)),
      s.dtype());
}

// Before opset 13 these work on all the axes from `axis` on.
Results softmax(Site& s) {
  Builder& b = s.b;
  const auto axis = s.integer("axis");
  const auto first = s.x.rank() || (s.version() < 13 && axis >= 0) ? s.axis(axis) : axis;
  const Ints axes =
      s.version() < 13 ? formulas::counting(first, first < 0 ? 0 : s.rank()) : Ints{first};
  const Value x = formulas::widened(b, s.x);
  const Value shifted = b.sub(x, b.reduce("ReduceMax", x, axes, true));
  const Value terms = s.call("Exp", shifted);
  const Value total = b.reduce("ReduceSum", terms, axes, true);
  return b.cast(s.node.is("Softmax") ? b.div(terms, total) : b.sub(shifted, s.call("Log", total)),
                s.dtype());
}

Results global_pool_by_reduction(Site& s) {
  const Ints axes = formulas::counting(2, s.rank());
  if (axes.empty()) return s.x;
  if (!s.node.is("GlobalLpPool"))
    return s.b.reduce(s.node.is("GlobalMaxPool") ? "ReduceMax" : "ReduceMean", s.x, axes, true);

  const auto p = static_cast<double>(s.integer("p"));
  const Value x = formulas::widened(s.b, s.x);
  const Value powers = s.b.op("Pow", {s.call("Abs", x), s.b.scalar(p, x.dtype())});
  const Value total = s.b.reduce("ReduceSum", powers, axes, true);
  return s.b.cast(s.b.op("Pow", {total, s.b.scalar(1 / p, x.dtype())}), s.dtype());
}

Results global_pool_by_window(Site& s) {
  Ints kernel = formulas::counting(2, s.rank());
  for (auto& axis : kernel) axis = s.size(axis);
  return s.b.op(s.node.is("GlobalMaxPool") ? "MaxPool" : "AveragePool", {s.x},
                {{"kernel_shape", kernel}});
}

// The first or last of the positions that hold the extreme, which float32 counts exactly.
Results arg_extreme(Site& s) {
  Builder& b = s.b;
  const auto axis = s.axis(s.integer("axis"));
  const auto size = s.size(axis);
  const bool is_max = s.node.is("ArgMax");
  const bool takes_last = s.integer("select_last_index") != 0;
  const Value extreme = b.reduce(is_max ? "ReduceMax" : "ReduceMin", s.x, {axis}, true);
  const Value misses = is_max ? b.less(s.x, extreme) : b.less(extreme, s.x);
  const Value positions = formulas::along(
      b, Tensor::of_ints(DType::float32, {}, formulas::counting(0, size)), axis, s.rank());
  const Value found = b.where(
      misses, b.scalar(takes_last ? -1 : static_cast<double>(size), DType::float32), positions);
  return b.cast(
      b.reduce(takes_last ? "ReduceMax" : "ReduceMin", found, {axis}, s.integer("keepdims") != 0),
      DType::int64);
}

// Each step adds the sums so far to themselves, shifted twice as far as before.
Results cumulative_sum(Site& s) {
  const Ints axes = s.list("axis");
  require(axes.size() == 1, "its axis is not one number");
  const auto axis = s.axis(axes.front());
  const auto shifted = [&](Value value, std::int64_t distance) {
    const bool reverse = s.integer("reverse") != 0;
    Ints pads(static_cast<std::size_t>(2 * s.rank()), 0);
    pads[static_cast<std::size_t>(reverse ? axis + s.rank() : axis)] = distance;
    const Value padded = s.b.op("Pad", {value, s.b.ints(pads)});
    const auto start = reverse ? distance : 0;
    return s.b.slice(padded, s.b.ints({start}), s.b.ints({start + s.size(axis)}), {axis});
  };
  Value sums = formulas::widened(s.b, s.x);
  if (s.integer("exclusive") != 0) sums = shifted(sums, 1);
  for (std::int64_t distance = 1; distance < s.size(axis); distance *= 2)
    sums = s.b.add(sums, shifted(sums, distance));
  return s.b.cast(sums, s.dtype());
}

}  // namespace onnx_fix::passes::lowerings
