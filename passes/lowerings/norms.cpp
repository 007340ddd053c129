// Normalisations. The variance is taken of the centred values, so that a large mean costs no
// digits.

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// The input, in the type of the statistics. ONNX Runtime does not narrow float64 for them.
Expr stashed(const Site& s) {
  const DType stash = dtype_from_onnx(s.integer("stash_type", 1));
  require(is_float(stash), "its stash_type is no floating-point type");
  return s.dtype() == DType::float64 ? s.x : s.x.to(stash);
}

Ints trailing_axes(const Site& s) {
  constexpr std::int64_t most_axes = 64;
  const auto axis = s.integer("axis", -1);
  const auto first = axis < 0 ? axis : axis - s.rank();
  require(first < 0 && first >= -most_axes, "its axis is out of range");
  return counting(first, 0);
}

/// The square root of the mean square and epsilon. The square is a Pow, which runtimes fuse back
/// into a norm. In float64 it is a Mul, because ONNX Runtime's fusion would lose the epsilon.
Expr root_mean_square(const Site& s, Expr x, const Ints& axes) {
  const Expr square = x->dtype() == DType::float64 ? x * x : Pow(x, 2);
  return Sqrt(square.reduce("ReduceMean", axes, true) + s.real("epsilon"));
}

Expr standardised(const Site& s, Expr x, const Ints& axes) {
  const Expr centred = x - x.reduce("ReduceMean", axes, true);
  return (centred / root_mean_square(s, centred, axes)).to(s.dtype());
}

/// A vector, shaped to broadcast along the second axis of the input.
Expr per_channel(const Site& s, Expr vector) { return vector.unsqueeze(counting(1, s.rank() - 1)); }

}  // namespace

Results layer_norm(Site& s) {
  Ints axes = trailing_axes(s);
  // ONNX Runtime skips negative axes of an empty tensor, which shows in the statistics' shape.
  if (s.x->rank() && (s.node.output(1).is_used() || s.node.output(2).is_used()))
    axes = counting(s.axis(axes.front()), s.rank());
  const Expr x = stashed(s);
  const Expr mean = x.reduce("ReduceMean", axes, true);
  const Expr centred = x - mean;
  const Expr deviation = root_mean_square(s, centred, axes);
  const Expr y = (centred / deviation).to(s.dtype()) * s.input(1);
  const DType stash = dtype_from_onnx(s.integer("stash_type", 1));
  return Values{s.input(2) ? y + s.input(2) : y, mean.to(stash), Reciprocal(deviation).to(stash)};
}

Results rms_norm(Site& s) {
  const Expr x = stashed(s);
  const Expr scale = s.input(1);
  require(scale->dtype() != DType::unknown, "the type of its scale is not known");
  return (x / root_mean_square(s, x, trailing_axes(s))).to(s.dtype()).to(scale->dtype()) * scale;
}

// As [batch, channels, rest], so that the rank need not be known.
Results group_norm(Site& s) {
  require(s.version() >= 21, "its definition in opset 18 is withdrawn");
  const auto groups = s.integer("num_groups");
  require(groups > 0, "it has no groups");
  const Expr channels = s.x.size(1);
  const Expr shape = Op("Shape", {s.x});
  const Expr rest =
      s.x->rank() ? size_of_axes(s.x, counting(2, s.rank()))
                  : Op("Slice", {shape, Ints{2}, Ints{to_the_end}}).reduce("ReduceProd", {}, true);
  const Expr grouped = reshaped(s, stashed(s), 1, {s.ints({groups}), channels / groups * rest});
  const Expr normal = reshaped(s, standardised(s, grouped, {2}), 1, {channels, rest});
  const Expr y = normal * s.input(1).unsqueeze({1}) + s.input(2).unsqueeze({1});
  if (!s.x->rank()) return reshaped(y, shape);
  Values sizes;
  for (const auto axis : counting(1, s.rank())) sizes.push_back(s.x.size(axis));
  return reshaped(s, y, 1, sizes);
}

Results instance_norm(Site& s) {
  require(s.rank() > 2, "its input has no spatial axis");
  return standardised(s, s.wide(), counting(2, s.rank())) * per_channel(s, s.input(1)) +
         per_channel(s, s.input(2));
}

Results batch_norm(Site& s) {
  require(s.version() >= 9 && s.integer("training_mode") == 0 && s.node.outputs().size() == 1,
          "it runs in training mode");
  const Expr x = s.wide();
  const auto parameter = [&](std::size_t position) { return s.input(position).to(x->dtype()); };
  const Expr factor = per_channel(s, parameter(1) / Sqrt(parameter(4) + s.real("epsilon")));
  return ((x - per_channel(s, parameter(3))) * factor + per_channel(s, parameter(2))).to(s.dtype());
}

// A vector of zeros stays one.
Results lp_norm(Site& s) {
  require(s.integer("p") == 1 || s.integer("p") == 2, "its p is neither 1 nor 2");
  const Expr x = s.wide();
  const Expr norm =
      x.reduce(s.integer("p") == 1 ? "ReduceL1" : "ReduceL2", {s.axis(s.integer("axis"))}, true);
  return (x / Where(Equal(norm, 0), 1, norm)).to(s.dtype());
}

Results local_response_norm(Site& s) {
  constexpr std::int64_t most_channels = 64;
  require(is_float(s.dtype()), "its input is no float");
  const auto size = s.integer("size");
  require(size > 0 && size <= most_channels && s.rank() > 1,
          "its window is malformed, or very large");
  Ints pads(static_cast<std::size_t>(2 * s.rank()), 0);
  pads[1] = (size - 1) / 2;
  pads[static_cast<std::size_t>(s.rank() + 1)] = size / 2;
  const Expr x = s.wide();
  const Expr squares = Op("Pad", {x * x, pads});
  const auto shifted = [&](std::int64_t k) {
    return Op("Slice", {squares, Ints{k}, Ints{k + 1 < size ? k + 1 - size : to_the_end}, Ints{1}});
  };
  Expr sum = shifted(0);
  for (const auto k : counting(1, size)) sum = sum + shifted(k);
  const double factor = s.real("alpha") / static_cast<double>(size);
  return (x / Pow(sum * factor + s.real("bias"), s.real("beta"))).to(s.dtype());
}

}  // namespace onnx_fix::passes::lowerings
