#pragma once

#include <cstddef>
#include <string_view>

#include "lib/graph/graph.h"

// Patterns over the nodes that make a value: `match(node, Log(Sigmoid(bind(x))))`.
// A pattern is a predicate on a Value, so a lambda is one too. Inputs are matched left to right.

namespace onnx_fix::pattern {

inline bool match(Value value, const auto& pattern) { return value && pattern(value); }
/// Matches the node's first output.
inline bool match(Node node, const auto& pattern) { return match(node.output(), pattern); }

inline constexpr auto any = [](Value value) { return static_cast<bool>(value); };

/// Matches what `inner` does, and stores the value.
inline auto bind(Value& slot, auto inner) {
  return [&slot, inner](Value value) { return inner(value) && (slot = value); };
}
inline auto bind(Value& slot) { return bind(slot, any); }
/// Matches what `inner` does, and stores the node that makes the value.
inline auto bind(Node& slot, auto inner) {
  return [&slot, inner](Value value) { return inner(value) && (slot = value.producer()); };
}

/// The value that `slot` holds by then, which an earlier `bind` may have stored.
inline auto same(const Value& slot) {
  return [&slot](Value value) { return value && value == slot; };
}

/// A value whose elements are all known to be this number.
inline auto number(double wanted) {
  return [wanted](Value value) { return value.uniform() == wanted; };
}

/// A node of that operator whose leading inputs match.
inline auto op(std::string_view name, auto... inputs) {
  return [=](Value value) {
    const Node node = value.producer();
    [[maybe_unused]] std::size_t position = 0;
    return node.is(name) && (inputs(node.input(position++)) && ...);
  };
}

inline auto either(auto first, auto second) {
  return [=](Value value) { return first(value) || second(value); };
}

/// `op` for two inputs in either order.
inline auto commuted(std::string_view name, auto a, auto b) {
  return [=](Value value) {
    const Node node = value.producer();
    return node.is(name) &&
           ((a(node.input(0)) && b(node.input(1))) || (a(node.input(1)) && b(node.input(0))));
  };
}

/// `inner`, with or without a node of that operator after it.
inline auto maybe(std::string_view name, auto inner) { return either(op(name, inner), inner); }

// NOLINTBEGIN(readability-identifier-naming): these are the operators' names
inline auto Abs(auto... inputs) { return op("Abs", inputs...); }
inline auto Add(auto... inputs) { return op("Add", inputs...); }
inline auto Atan(auto... inputs) { return op("Atan", inputs...); }
inline auto Cast(auto... inputs) { return op("Cast", inputs...); }
inline auto CastLike(auto... inputs) { return op("CastLike", inputs...); }
inline auto CumSum(auto... inputs) { return op("CumSum", inputs...); }
inline auto Div(auto... inputs) { return op("Div", inputs...); }
inline auto Erf(auto... inputs) { return op("Erf", inputs...); }
inline auto Exp(auto... inputs) { return op("Exp", inputs...); }
inline auto Floor(auto... inputs) { return op("Floor", inputs...); }
inline auto Less(auto... inputs) { return op("Less", inputs...); }
inline auto LessOrEqual(auto... inputs) { return op("LessOrEqual", inputs...); }
inline auto Log(auto... inputs) { return op("Log", inputs...); }
inline auto Mul(auto... inputs) { return op("Mul", inputs...); }
inline auto Neg(auto... inputs) { return op("Neg", inputs...); }
inline auto Pow(auto... inputs) { return op("Pow", inputs...); }
inline auto ReduceMax(auto... inputs) { return op("ReduceMax", inputs...); }
inline auto Sigmoid(auto... inputs) { return op("Sigmoid", inputs...); }
inline auto Sign(auto... inputs) { return op("Sign", inputs...); }
inline auto Sqrt(auto... inputs) { return op("Sqrt", inputs...); }
inline auto Sub(auto... inputs) { return op("Sub", inputs...); }
inline auto Where(auto... inputs) { return op("Where", inputs...); }
// NOLINTEND(readability-identifier-naming)

}  // namespace onnx_fix::pattern
