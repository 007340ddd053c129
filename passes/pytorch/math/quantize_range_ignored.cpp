// QuantizeLinear saturates at the limits of its type, and the exporter drops quant_min and
// quant_max.
//   QuantizeLinear(x, s, z)  ->  QuantizeLinear(Min(Max(x, (min - z) * s), (max - z) * s), s, z)

#include "passes/rule.h"

#include "lib/provenance/signature.h"

namespace onnx_fix::passes::quantize_range_ignored {
namespace {

/// A bound is a number, or in one overload a tensor, which the optimizer drops if it is a constant.
Value bound_at(const torch::CallSite& site, std::size_t position, Rewriter& rw) {
  const auto number = site.call().arg(position).number();
  if (number) return rw.scalar(*number, DType::float32);
  const Value tensor =
      torch::placeholder_named(site.nodes().front().graph(), site.call().arg(position).text);
  return tensor ? rw.cast(tensor, DType::float32) : Value{};
}

bool covers_type(const torch::Call& call, DType dtype) {
  const double count = std::ldexp(1.0, bit_width(dtype));
  const double lowest = is_unsigned(dtype) ? 0 : -count / 2;
  const auto low = call.arg(3).number();
  const auto high = call.arg(4).number();
  return low && high && *low <= lowest && *high >= lowest + count - 1;
}

Outcome repair(Node quantize, Rewriter& rw) {
  const auto site = torch::CallSite::of(quantize, "quantized_decomposed.quantize_per_tensor");
  if (!site) return no_match("not a quantize_per_tensor call");
  if (site->find("Clip") || site->touched_by("quantize-range-ignored"))
    return no_match("the call applies its range");
  const Value x = quantize.input(0);
  const DType stored = quantize.output().dtype();
  if (!is_integer(stored) || !is_float(x.dtype()))
    return no_match("it does not turn floats into integers");
  if (covers_type(site->call(), stored)) return no_match("the range is that of the type");
  const Value low = bound_at(*site, 3, rw);
  const Value high = bound_at(*site, 4, rw);
  if (!low || !high) return no_match("the range is not in the file");

  // Clamping before the node keeps it beside its DequantizeLinear, where runtimes look for it.
  const auto as_input = [&](Value bound) {
    const Value zero = quantize.input(2);
    const Value steps = zero ? rw.sub(bound, rw.cast(zero, DType::float32)) : bound;
    const Value real =
        rw.cast(rw.mul(steps, rw.cast(quantize.input(1), DType::float32)), x.dtype());
    if (const auto known = real.constant()) return rw.constant(*known);
    return real;
  };
  const Value raised = rw.op("Max", {x, as_input(low)});
  rw.set_input(quantize, 0, rw.op("Min", {raised, as_input(high)}));
  return fixed("the range from {} to {} was ignored, and that of {} was used",
               site->call().arg(3).text, site->call().arg(4).text, stored);
}

}  // namespace

Rule rule() {
  return {.name = "quantize-range-ignored",
          .summary = "quantize_per_tensor ignores quant_min and quant_max",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"QuantizeLinear"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::quantize_range_ignored
