// Casts to and from types that a runtime does not have.

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// Veltkamp's splitting keeps the 8 leading bits of a float32. It would overflow near the end of
/// the range, so numbers there are scaled down for it.
Expr rounded_as_bfloat16(Expr x) {
  const Expr size = Abs(x);
  const Expr scale = Where(size < 1e30, x.number(1), 0x1p-32);
  const Expr small = x * scale;
  const Expr spread = small * 65537;
  return Where(size < infinity, (spread - (spread - small)) / scale, x);
}

DType wanted_type(const Site& s) { return dtype_from_onnx(s.integer("to")); }

}  // namespace

Results cast_of_constant(Site& s) {
  const auto known = s.x->constant();
  if (!known || !is_ordinary(s.dtype()) || !is_float(wanted_type(s)) ||
      !holds_exactly(wanted_type(s), s.dtype()))
    throw OtherForm("it widens no small constant");
  return s.b.constant(known->cast(wanted_type(s)));
}

// Cast(Cast(x, narrow), wide) with no value of the narrow type.
Results cast_past_cast(Site& s) {
  require(s.x->producer().is("Cast"), "its input is stored or fed in that type");
  const Expr source(s.b, s.x->producer().input(0));
  const DType to = wanted_type(s);
  require_form(is_ordinary(source->dtype()) && is_ordinary(s.dtype()),
               "it casts from a type of very few bits");
  if (holds_exactly(s.dtype(), source->dtype())) return source.to(to);
  if (s.dtype() == DType::bfloat16) return rounded_as_bfloat16(source.to(DType::float32)).to(to);
  require_form(s.dtype() == DType::uint8, "it casts through neither bfloat16 nor uint8");
  // Div truncates, so a negative number leaves a negative remainder.
  const Expr whole = source.to(DType::int32);
  const Expr rest = whole - whole / 256 * 256;
  return Where(rest < 0, rest + 256, rest).to(to);
}

Results shape_past_cast(Site& s) {
  require(s.x->producer().is("Cast"), "its input is stored or fed in that type");
  return s.b.copy(s.node, {s.x->producer().input(0)});
}

Results cast_of_bool(Site& s) {
  const DType to = wanted_type(s);
  require_form(s.dtype() == DType::boolean && is_ordinary(to), "it casts no bool to a number");
  return Where(s.x, s.b.scalar(1, to), 0);
}

Results cast_by_example(Site& s) {
  require_form(wanted_type(s) == DType::int64, "it does not cast to int64");
  require(s.b.opset() >= 15, "CastLike needs opset 15");
  return s.b.op("CastLike", {s.x, s.b.integer(0)});
}

}  // namespace onnx_fix::passes::lowerings
