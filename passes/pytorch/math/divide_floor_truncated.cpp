// The TorchScript exporter writes `a // b` on floats as a division that rounds towards zero. It
// writes torch.div(a, b, rounding_mode="trunc") in the same way, so the file cannot decide.
//   Cast<float>(Cast<int64>(a / b))  ->  Floor(a / b)

#include "passes/rule.h"

namespace onnx_fix::passes::divide_floor_truncated {
namespace {

using namespace pattern;

/// False if that cannot be told from the last few nodes.
bool is_never_negative(Value value, int depth = 8) {
  static constexpr auto always =
      std::to_array<std::string_view>({"Abs", "Exp", "Relu", "Sigmoid", "Softmax", "Softplus",
                                       "Sqrt", "Shape", "ArgMax", "ArgMin"});
  static constexpr auto like_first_input =
      std::to_array<std::string_view>({"Cast", "Expand", "Floor", "Gather", "Identity", "Reshape",
                                       "Slice", "Squeeze", "Transpose", "Unsqueeze"});
  static constexpr auto like_all_inputs =
      std::to_array<std::string_view>({"Add", "Concat", "Div", "Mul", "Range"});
  if (const auto number = value.uniform()) return *number >= 0;
  if (value.dtype() == DType::boolean || value.dtype() == DType::uint8) return true;
  if (const auto sizes =
          is_integer(value.dtype()) ? sizes::of(value).elements(value) : std::nullopt)
    return std::ranges::all_of(*sizes, [](sizes::Size size) { return size.lower() >= 0; });
  const Node node = value.producer();
  if (!node || depth == 0) return false;
  const auto holds_for = [&](Value input) { return is_never_negative(input, depth - 1); };
  if (std::ranges::count(always, node.op()) > 0) return true;
  if (node.is("Clip")) return holds_for(node.input(1));
  if (std::ranges::count(like_first_input, node.op()) > 0) return holds_for(node.input(0));
  return std::ranges::count(like_all_inputs, node.op()) > 0 &&
         std::ranges::all_of(node.inputs(), holds_for);
}

bool is_traced(Node node) {
  return node.graph().model().producer_name() == "pytorch" && !torch::call_head(node) &&
         node.is_as_exported();
}

Outcome repair(Node cast, Rewriter& rw) {
  Value whole;
  Value quotient;
  if (!match(cast, Cast(bind(whole, Cast(bind(quotient, Div()))))) ||
      whole.dtype() != DType::int64 || !is_float(quotient.dtype()) ||
      cast.output().dtype() != quotient.dtype())
    return no_match("not a quotient of floats that is cast to int64 and back");
  if (!is_traced(cast)) return no_match("not from PyTorch's TorchScript exporter");
  // The inner values of `//` have no other reader.
  if (!whole.only_consumer() || !quotient.only_consumer())
    return no_match("the program has these Casts of its own");
  if (is_never_negative(quotient)) return no_match("the quotient is never negative");

  rw.replace(cast.output(), rw.op("Floor", {quotient}));
  return fixed(
             "this division rounds towards zero; if the source has `//`, which rounds down, "
             "negative quotients are too large by 1")
      .hint("if the source has rounding_mode=\"trunc\" or .long(), the model is right")
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "divide-floor-truncated",
          .summary = "TorchScript's // on floats rounds towards zero",
          .severity = Severity::warning,
          .evidence = Evidence::guess,
          .changes_results = true,
          .ops = {"Cast"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::divide_floor_truncated
