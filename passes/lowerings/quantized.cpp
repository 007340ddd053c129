// Quantisation to integers of 8 bits and more, as arithmetic.

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// A scale or a zero point, shaped to broadcast against the input.
Expr spread(const Site& s, Expr parameter) {
  require(parameter->rank().has_value(), "the rank of its scale is not known");
  if (parameter->rank() == 0) return parameter;
  if (parameter->static_shape() == Ints{1}) return parameter.squeeze({0});
  const auto axis = s.axis(s.integer("axis"));
  const auto block = s.integer("block_size");
  if (block <= 0) return parameter.unsqueeze(counting(1, s.rank() - axis));
  Ints blocks = counting(0, s.size(axis));
  for (auto& position : blocks) position /= block;
  return Gather(parameter, blocks, axis);
}

bool is_plain_integer(DType dtype) { return is_integer(dtype) && is_ordinary(dtype); }

}  // namespace

Results quantize(Site& s) {
  const DType stored = s.node.output().dtype();
  require(is_plain_integer(stored), "its result has fewer than 8 bits, or is a float");
  require(s.integer("precision") == 0 && s.input(1)->dtype() == s.dtype(),
          "it divides in another type");
  Expr steps = Op("Round", {s.wide() / spread(s, formulas::widened(s.b, s.input(1)))});
  if (s.input(2) && s.input(2)->uniform() != 0)
    steps = steps + spread(s, s.input(2).to(steps->dtype()));
  const double count = std::ldexp(1, bit_width(stored));
  const double lowest = is_unsigned(stored) ? 0 : -count / 2;
  return Max(Min(steps, lowest + count - 1), lowest).to(stored);
}

Results dequantize(Site& s) {
  const DType real = s.node.output().dtype();
  require(is_plain_integer(s.dtype()) && is_float(real) && is_ordinary(s.input(1)->dtype()),
          "its input has fewer than 8 bits, or is a float");
  Expr steps = s.x.to(DType::float32);
  if (s.input(2) && s.input(2)->uniform() != 0)
    steps = steps - spread(s, s.input(2).to(DType::float32));
  return (steps * spread(s, s.input(1).to(DType::float32))).to(real);
}

Results matmul_of_integers(Site& s) {
  const auto centred = [&](std::size_t position) {
    const Expr value = s.input(position).to(DType::int32);
    const Expr zero = s.input(position + 2);
    if (!zero) return value;
    require(zero->rank().has_value(), "the rank of a zero point is not known");
    const bool is_by_rows = position == 0 && zero->rank() == 1 && zero->dim(0) != 1;
    return value - (is_by_rows ? zero.unsqueeze({1}) : zero).to(DType::int32);
  };
  return MatMul(centred(0), centred(1));
}

}  // namespace onnx_fix::passes::lowerings
