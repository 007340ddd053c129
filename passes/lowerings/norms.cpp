// Normalisations. The variance is taken of the centred values, so that a large mean costs no
// digits.

#include "passes/lowerings/lowerings.h"
#include "passes/support/formulas.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// The type in which the statistics are taken. ONNX Runtime does not narrow float64 for them.
DType stash_type(const Site& s) {
  const DType stash = dtype_from_onnx(s.integer("stash_type", 1));
  require(is_float(stash), "its stash_type is no floating-point type");
  return s.dtype() == DType::float64 ? DType::float64 : stash;
}

Ints trailing_axes(const Site& s) {
  constexpr std::int64_t most_axes = 64;
  const auto axis = s.integer("axis", -1);
  const auto first = axis < 0 ? axis : axis - s.rank();
  require(first < 0 && first >= -most_axes, "its axis is out of range");
  return formulas::counting(first, 0);
}

/// The square root of the mean square and epsilon. The square is a Pow, which runtimes fuse back
/// into a norm. In float64 it is a Mul, because ONNX Runtime's fusion would lose the epsilon.
Value root_mean_square(const Site& s, Value x, const Ints& axes) {
  Builder& b = s.b;
  const bool is_fusable = x.dtype() != DType::float64;
  const Value square =
      b.op(is_fusable ? "Pow" : "Mul", {x, is_fusable ? b.scalar(2, x.dtype()) : x});
  const Value mean = b.reduce("ReduceMean", square, axes, true);
  return s.call("Sqrt", b.add(mean, b.scalar(s.real("epsilon"), x.dtype())));
}

Value standardised(const Site& s, Value x, const Ints& axes) {
  const Value centred = s.b.sub(x, s.b.reduce("ReduceMean", x, axes, true));
  return s.b.div(centred, root_mean_square(s, centred, axes));
}

/// A vector, shaped to broadcast along the second axis of the input.
Value per_channel(const Site& s, Value vector) {
  return s.b.unsqueeze(vector, formulas::counting(1, s.rank() - 1));
}

}  // namespace

Results layer_norm(Site& s) {
  Builder& b = s.b;
  const Ints axes = trailing_axes(s);
  const Value x = b.cast(s.x, stash_type(s));
  const Value mean = b.reduce("ReduceMean", x, axes, true);
  const Value centred = b.sub(x, mean);
  const Value deviation = root_mean_square(s, centred, axes);
  Value y = b.mul(b.cast(b.div(centred, deviation), s.dtype()), s.input(1));
  if (s.input(2)) y = b.add(y, s.input(2));

  const DType stash = dtype_from_onnx(s.integer("stash_type", 1));
  return Values{y, b.cast(mean, stash), b.cast(s.call("Reciprocal", deviation), stash)};
}

Results rms_norm(Site& s) {
  Builder& b = s.b;
  const Value x = b.cast(s.x, stash_type(s));
  const Value normal = b.cast(b.div(x, root_mean_square(s, x, trailing_axes(s))), s.dtype());
  require(s.input(1).dtype() != DType::unknown, "the type of its scale is not known");
  return b.mul(b.cast(normal, s.input(1).dtype()), s.input(1));
}

Results group_norm(Site& s) {
  require(s.version() >= 21, "its definition in opset 18 is withdrawn");
  Builder& b = s.b;
  // A 0 copies the size of the batch.
  const Value x =
      b.op("Reshape", {b.cast(s.x, stash_type(s)), b.ints({0, s.integer("num_groups"), -1})});
  // As [batch, channels, rest], so that the rank need not be known.
  const Value channels = b.concat({b.ints({0}), b.dim(s.x, 1), b.ints({-1})});
  const Value y = b.cast(b.op("Reshape", {standardised(s, x, {2}), channels}), s.dtype());
  const Value scaled = b.mul(y, b.unsqueeze(s.input(1), {1}));
  const Value shifted = b.add(scaled, b.unsqueeze(s.input(2), {1}));

  // With sizes that are fixed but for the batch, no Shape is needed.
  Ints sizes{0};
  for (std::int64_t axis = 1; s.x.dim(axis) > 0; ++axis) sizes.push_back(s.x.dim(axis).value_or(0));
  return std::ssize(sizes) == s.x.rank() ? b.op("Reshape", {shifted, b.ints(sizes)})
                                         : b.reshape(shifted, b.shape(s.x));
}

Results instance_norm(Site& s) {
  require(s.rank() > 2, "its input has no spatial axis");
  Builder& b = s.b;
  const Value normal = standardised(s, formulas::widened(b, s.x), formulas::counting(2, s.rank()));
  const Value scaled = b.mul(b.cast(normal, s.dtype()), per_channel(s, s.input(1)));
  return b.add(scaled, per_channel(s, s.input(2)));
}

Results batch_norm(Site& s) {
  require(s.version() >= 9 && s.integer("training_mode") == 0 && s.node.outputs().size() == 1,
          "it runs in training mode");
  Builder& b = s.b;
  const Value x = formulas::widened(b, s.x);
  const auto parameter = [&](std::size_t position) { return b.cast(s.input(position), x.dtype()); };
  const Value deviation =
      s.call("Sqrt", b.add(parameter(4), b.scalar(s.real("epsilon"), x.dtype())));
  const Value factor = per_channel(s, b.div(parameter(1), deviation));
  const Value scaled = b.mul(b.sub(x, per_channel(s, parameter(3))), factor);
  return b.cast(b.add(scaled, per_channel(s, parameter(2))), s.dtype());
}

// A vector of zeros stays one.
Results lp_norm(Site& s) {
  require(s.integer("p") == 1 || s.integer("p") == 2, "its p is neither 1 nor 2");
  Builder& b = s.b;
  const Value x = formulas::widened(b, s.x);
  const Value norm =
      b.reduce(s.integer("p") == 1 ? "ReduceL1" : "ReduceL2", x, {s.axis(s.integer("axis"))}, true);
  const Value is_zero = b.equal(norm, b.scalar(0, x.dtype()));
  return b.cast(b.div(x, b.where(is_zero, b.scalar(1, x.dtype()), norm)), s.dtype());
}

}  // namespace onnx_fix::passes::lowerings
