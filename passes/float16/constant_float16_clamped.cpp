// Converters to float16 clamp constants, and the recorded call still has the number.
//   Div(x, 10000)  ->  Div(x, 32768), or in float32 if float16 cannot hold the number

#include "passes/rule.h"

namespace onnx_fix::passes::constant_float16_clamped {
namespace {

constexpr double largest_half = 65504;
constexpr double smallest_half = 0x1p-24;

/// Whether `stored` is a converter's default limit, and `meant` lies beyond it.
bool is_clamped(double stored, double meant) {
  if (stored * meant <= 0) return false;
  const double limit = std::abs(stored);
  const double ratio = meant / stored;
  return ((limit == 1e4 || limit == largest_half) && ratio > 1.001) ||
         (limit <= 2 * smallest_half && ratio < 0.75);
}

/// Such a number only has to be huge or tiny, and in float16 would turn into an infinity or a zero.
bool is_mask_or_epsilon(Node node, double meant) {
  if (node.is("Div")) return false;
  if (node.is("Mul")) return meant < -1e4 || meant >= 1e8;
  return meant < -1e4 || meant > largest_half || std::abs(meant) < 1;
}

Outcome repair(Node node, Rewriter& rw) {
  const Value constant = node.input(1);
  if (constant.dtype() != DType::float16 || node.input(0).dtype() != DType::float16) {
    return no_match("its operands are not float16");
  }
  const auto call = torch::recorded_call(node, node.is("Add")   ? "aten.add"
                                               : node.is("Sub") ? "aten.sub"
                                               : node.is("Mul") ? "aten.mul"
                                                                : "aten.div");
  if (!call || !node.is_as_exported() || call->args.size() != 2 || !call->kwargs.empty()) {
    return no_match("not a plain call of that operator");
  }
  const auto meant = call->arg(1).number();
  const auto stored = constant.uniform();
  if (!meant || !stored || constant.rank() != 0 || !is_clamped(*stored, *meant)) {
    return no_match("its second operand is not a clamped number");
  }
  if (is_mask_or_epsilon(node, *meant)) return no_match("a mask or an epsilon is better clamped");

  const bool fits = std::abs(*meant) > 1 && std::abs(*meant) <= largest_half;
  const DType dtype = fits ? DType::float16 : DType::float32;
  const Value result = rw.copy(node, {rw.cast(node.input(0), dtype), rw.scalar(*meant, dtype)});
  rw.replace_node(node, {rw.cast(result, DType::float16)}, result.producer());
  return fixed("the conversion to float16 clamped {:g} to {:g}", *meant, *stored);
}

}  // namespace

Rule rule() {
  return {.name = "constant-float16-clamped",
          .summary = "A conversion to float16 clamped a factor, a divisor or a term",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Add", "Div", "Mul", "Sub"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::constant_float16_clamped
