// Python's // rounds down and ONNX's Div towards zero, so they differ where a size is negated or
// has a number subtracted from it: `-(-n // 8)` rounds up in Python, and down in the export.
//   Div(a, b)  ->  Div(a - Mod(a, b), b)

#include "passes/rule.h"

namespace onnx_fix::passes::divide_size_truncated {
namespace {

using sizes::Size;

bool is_negative_constant(Value value) { return value.uniform().value_or(0) < 0; }

bool is_negated(Value value) {
  const Node producer = value.producer();
  if (producer.is("Mul"))
    return is_negative_constant(producer.input(0)) != is_negative_constant(producer.input(1));
  return producer.is("Neg") || is_negative_constant(value);
}

/// TorchScript writes `//` on sizes as a Div and two Casts to int64.
bool is_traced_division(Node divide) {
  const Node first = divide.output().only_consumer();
  const Node second = first.output().only_consumer();
  return divide.graph().model().producer_name() == "pytorch" && !torch::call_head(divide) &&
         first.is("Cast") && second.is("Cast") && first.output().dtype() == DType::int64;
}

/// `-(-n // 8)`. With a truncating division the two negations would cancel, so nobody writes them.
bool rounds_up(Node divide) {
  const Node next =
      divide.output().only_consumer().output().only_consumer().output().only_consumer();
  return is_negated(divide.input(0)) != is_negated(divide.input(1)) && is_negated(next.output());
}

Size size_in(Value value) {
  const auto elements = sizes::of(value).elements(value);
  return elements && elements->size() == 1 ? elements->front() : Size::unknown();
}

/// Whether the two roundings differ at some sizes. It varies all the sizes together, and each one
/// alone.
bool roundings_differ(Size a, Size b) {
  const Size both = a * b;
  if (a.lower() >= 0 && b.lower() >= 0) return false;
  std::vector<const sizes::Atom*> symbols(both.symbols().begin(), both.symbols().end());
  symbols.push_back(nullptr);
  constexpr std::int64_t reach = 32;
  for (const sizes::Atom* apart : symbols) {
    for (std::int64_t step = 0; step < reach; ++step) {
      sizes::Assignment values;
      for (const sizes::Atom* symbol : both.symbols())
        values[symbol] = symbol->least + (apart == nullptr || apart == symbol ? step : 0);
      const Size x = a.substitute(values);
      const Size y = b.substitute(values);
      if (floor_divide(x, y) != truncating_divide(x, y)) return true;
    }
  }
  return false;
}

Outcome repair(Node divide, Rewriter& rw) {
  const Value dividend = divide.input(0);
  const Value divisor = divide.input(1);
  if (!is_integer(dividend.dtype())) return no_match("it divides floats");
  const bool is_recorded = torch::call_head(divide).target == "operator.floordiv";
  if (divide.built_by("divide-size-truncated") || (!is_recorded && !is_traced_division(divide)))
    return no_match("not exported from Python's // on sizes");
  const Size a = size_in(dividend);
  const Size b = size_in(divisor);
  const bool are_sizes = a.is_known() && b.is_known() && !(a.is_constant() && b.is_constant());
  if (are_sizes ? !roundings_differ(a, b)
                : !is_recorded || is_negated(dividend) == is_negated(divisor))
    return no_match("the quotient is not known to be negative at any size");
  if (is_recorded && !torch::CallSite::ending_at(divide))
    return no_match("later nodes round it down");

  rw.replace(divide.output(), calls::divide_integers(rw, dividend, divisor, true));
  if (is_recorded || rounds_up(divide)) {
    return fixed("a negative quotient of sizes was rounded towards zero, where Python rounds down")
        .by(is_recorded ? Evidence::recorded_call : Evidence::graph_form);
  }
  return fixed("where `{}` is negative this rounds towards zero, which is wrong if the code has //",
               b.lower() > 0 ? a : a * b)
      .by(Evidence::guess)
      .as(Severity::warning)
      .hint("it is right as it is for torch.div with rounding_mode=\"trunc\"")
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "divide-size-truncated",
          .summary = "Python's // on sizes rounds towards zero instead of down",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Div"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::divide_size_truncated
