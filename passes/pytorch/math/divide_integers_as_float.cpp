// A division of integers with a rounding_mode is exported in float32, which is wrong from 2^24 on.
//   Cast(Floor(Cast(a) / Cast(b)))  ->  (a - Mod(a, b)) / b, or a / b for "trunc"

#include "passes/rule.h"

namespace onnx_fix::passes::divide_integers_as_float {
namespace {

using namespace pattern;

constexpr std::int64_t exact_in_float = std::int64_t{1} << 24U;

/// Whether the types or shapes show that float32 holds every element exactly.
bool is_small(Value value) {
  for (int steps = 0; steps < 16; ++steps) {
    if (holds_exactly(DType::float32, value.dtype())) return !is_float(value.dtype());
    if (const auto known = value.ints()) {
      return std::ranges::all_of(
          *known, [](std::int64_t n) { return -exact_in_float < n && n < exact_in_float; });
    }
    const Node producer = value.producer();
    if (producer.is("ArgMax") || producer.is("ArgMin") ||
        (producer.is("TopK") && value == producer.output(1))) {
      const std::int64_t axis = producer.int_attr("axis").value_or(producer.is("TopK") ? -1 : 0);
      return producer.input(0).dim(axis).value_or(exact_in_float) < exact_in_float;
    }
    if (!has_trait(producer, Trait::rearranges) && !producer.is("Cast")) return false;
    value = producer.input(0);
  }
  return false;
}

/// Whether PyTorch itself had a float here. If so, Div reads that value directly. For an integer,
/// the exporter adds a Cast of its own.
bool is_float_in_pytorch(Value operand, const torch::Argument& recorded) {
  if (recorded.kind != torch::Argument::Kind::value) return !recorded.integer();
  if (torch::has_fx_name(operand, recorded.text)) return true;
  if (const auto folded = operand.constant())
    return std::ranges::any_of(folded->reals, [](double n) { return n != std::floor(n); });
  if (operand.is_stored_constant()) return false;
  const Node cast = operand.producer();
  if (!cast.is("Cast") || is_float(cast.input(0).dtype())) return true;
  // The user's conversion may have been merged with an equal one, and have lost its name.
  return torch::names_conversion(recorded.text) &&
         !torch::has_fx_name(cast.input(0), recorded.text) &&
         torch::names_conversion(torch::call_head(cast).name);
}

/// The operand's original integer value, or null if the file no longer holds it.
Value as_integer(Rewriter& rw, Value operand, const torch::Argument& recorded, DType dtype) {
  if (Value source; match(operand, Cast(bind(source))) && !is_float(source.dtype()))
    return rw.cast(source, dtype);
  if (const auto literal = recorded.integer())
    return rw.constant(Tensor::of_ints(dtype, {}, {*literal}));
  // The optimizer has folded a constant's Cast.
  const auto folded = operand.constant();
  if (!folded) return operand.is_stored_constant() ? rw.cast(operand, dtype) : Value{};
  const bool exact = std::ranges::all_of(
      folded->reals, [](double n) { return std::abs(n) < static_cast<double>(exact_in_float); });
  return exact ? rw.constant(folded->cast(dtype)) : Value{};
}

Outcome repair(Node cast, Rewriter& rw) {
  // The optimizer makes this Cast out of a CastLike, and gives it no recorded call.
  const Node rounded = cast.input(0).producer();
  const torch::CallHead head = torch::call_head(rounded);
  const DType dtype = cast.output().dtype();
  if ((!head.is("aten.div") && !head.is("aten.floor_divide")) || !is_integer(dtype))
    return no_match("not the conversion of a division call to an integer");
  Node divide;
  const auto quotient = bind(divide, Div());
  const bool is_floored = match(rounded, Floor(quotient));
  const auto call = torch::recorded_call(rounded);
  if (!call || (!is_floored && !match(rounded, Mul(any, Sign(quotient)))) ||
      divide.output().dtype() != DType::float32)
    return no_match("not the rounding of a float32 quotient");
  if (torch::call_head(cast) && !torch::same_call(cast, rounded))
    return no_match("the conversion is the user's own");
  if (is_float_in_pytorch(divide.input(0), call->arg(0)) ||
      is_float_in_pytorch(divide.input(1), call->arg(1)))
    return no_match("PyTorch divides floats here too");

  rw.move_to(rounded);
  const Value dividend = as_integer(rw, divide.input(0), call->arg(0), dtype);
  const Value divisor = as_integer(rw, divide.input(1), call->arg(1), dtype);
  if (is_small(dividend)) return no_match("float32 holds the dividend exactly");
  if (!dividend || !divisor) {
    return cannot_fix("{} was divided as float32, and a constant operand is stored rounded", dtype)
        .hint("divide with // in PyTorch")
        .at(divide);
  }
  rw.replace(cast.output(), calls::divide_integers(rw, dividend, divisor, is_floored));
  return fixed("{} was divided as float32, which is wrong from 2^24 on", dtype).at(divide);
}

}  // namespace

Rule rule() {
  return {.name = "divide-integers-as-float",
          .summary = "Integer division is computed in float32",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Cast"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::divide_integers_as_float
