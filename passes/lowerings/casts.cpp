// Casts to and from types that a runtime does not have.

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// Veltkamp's splitting keeps the 8 leading bits of a float32. It would overflow near the end of
/// the range, so numbers there stay as they are.
Value rounded_as_bfloat16(Builder& b, Value x) {
  constexpr double splitter = 65537;
  constexpr double largest = 1e33;
  const Value scaled = b.mul(x, b.scalar(splitter, DType::float32));
  const Value head = b.sub(scaled, b.sub(scaled, x));
  return b.where(b.less(b.op("Abs", {x}), b.scalar(largest, DType::float32)), head, x);
}

DType wanted_type(const Site& s) { return dtype_from_onnx(s.integer("to")); }

}  // namespace

Results cast_of_constant(Site& s) {
  const auto known = s.x.constant();
  if (!known || !is_ordinary(s.dtype()) || !is_float(wanted_type(s)) ||
      !holds_exactly(wanted_type(s), s.dtype()))
    throw Obstacle("");
  return s.b.constant(known->cast(wanted_type(s)));
}

// Cast(Cast(x, narrow), wide) with no value of the narrow type.
Results cast_past_cast(Site& s) {
  Builder& b = s.b;
  require(s.x.producer().is("Cast"), "its input is stored or fed in that type");
  const Value source = s.x.producer().input(0);
  const DType to = wanted_type(s);
  require(is_ordinary(source.dtype()) && is_ordinary(s.dtype()), "");
  if (holds_exactly(s.dtype(), source.dtype())) return b.cast(source, to);
  if (s.dtype() == DType::bfloat16)
    return b.cast(rounded_as_bfloat16(b, b.cast(source, DType::float32)), to);
  require(s.dtype() == DType::uint8, "");
  // Div truncates, so a negative number leaves a negative remainder.
  const Value modulus = b.scalar(256, DType::int32);
  const Value whole = b.cast(source, DType::int32);
  const Value rest = b.sub(whole, b.mul(b.div(whole, modulus), modulus));
  return b.cast(b.where(b.less(rest, b.scalar(0, DType::int32)), b.add(rest, modulus), rest), to);
}

Results shape_past_cast(Site& s) {
  require(s.x.producer().is("Cast"), "its input is stored or fed in that type");
  return s.b.copy(s.node, {s.x.producer().input(0)});
}

Results cast_of_bool(Site& s) {
  const DType to = wanted_type(s);
  require(s.dtype() == DType::boolean && is_ordinary(to), "");
  return s.b.where(s.x, s.b.scalar(1, to), s.b.scalar(0, to));
}

Results cast_by_example(Site& s) {
  require(wanted_type(s) == DType::int64, "");
  require(s.b.opset() >= 15, "CastLike needs opset 15");
  return s.b.op("CastLike", {s.x, s.b.integer(0)});
}

}  // namespace onnx_fix::passes::lowerings
