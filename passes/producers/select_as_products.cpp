// tf2onnx writes Select as products with the mask, and 0 times a NaN or an infinity is NaN.
//   Cast(c) * a + Cast(Not(c)) * b  ->  Where(c, a, b)

#include "passes/rule.h"

namespace onnx_fix::passes::select_as_products {
namespace {

using namespace pattern;

/// Whether finite inputs can make the node's result NaN or infinite.
bool has_pole(Node node) {
  if (node.is("Div")) return node.input(1).uniform().value_or(0) == 0;
  if (node.is("Pow")) {
    const double exponent = node.input(1).uniform().value_or(-1);
    return exponent < 0 || exponent != std::trunc(exponent);
  }
  constexpr std::array<std::string_view, 12> partial{"Acos", "Acosh",      "Asin", "Atanh",
                                                     "Cosh", "Exp",        "Log",  "Mod",
                                                     "Sinh", "Reciprocal", "Sqrt", "Tan"};
  return std::ranges::count(partial, node.op()) > 0;
}

/// Whether the graph shows a way for the value to be NaN or infinite.
bool may_not_be_finite(Value value, int steps_left = 4) {
  if (const auto number = value.uniform()) return !std::isfinite(*number);
  const Node node = value.producer();
  if (has_pole(node)) return true;
  const bool passes_on = has_trait(node, Trait::rearranges) || node.is("Add") || node.is("Div") ||
                         node.is("Mul") || node.is("Neg") || node.is("Sub");
  return passes_on && steps_left > 0 && std::ranges::any_of(node.inputs(), [&](Value input) {
           return may_not_be_finite(input, steps_left - 1);
         });
}

/// Whether the condition tests this very value for NaN or infinity.
bool is_screened(Value value, Value condition) {
  return match(condition, maybe("Not", either(op("IsNaN", same(value)), op("IsInf", same(value)))));
}

Outcome repair(Node sum, Rewriter& rw) {
  if (sum.graph().model().producer_name() != "tf2onnx") return no_match("not written by tf2onnx");
  Value condition;
  Value chosen;
  Value other;
  // The negation is matched first, since it tells the mask from a factor that is a Cast too.
  const auto otherwise = commuted("Mul", Cast(op("Not", bind(condition))), bind(other));
  const auto then = commuted("Mul", Cast(same(condition)), bind(chosen));
  if (!match(sum, commuted("Add", otherwise, then)) || !is_float(sum.output().dtype())) {
    return no_match("not a sum of float products with a mask and its negation");
  }
  const auto can_leak = [&](Value v) { return may_not_be_finite(v) || is_screened(v, condition); };
  if (!can_leak(chosen) && !can_leak(other)) return no_match("nothing makes a NaN or an infinity");

  constexpr std::string_view fault =
      "a choice is written as products with its mask, so a NaN or an infinity that was not chosen "
      "makes the result NaN";
  constexpr int where_since = 9;
  if (rw.opset() < where_since) {
    return cannot_fix("{}", fault).as(Severity::warning).hint("raise the opset with --opset 13");
  }
  rw.replace(sum.output(), rw.where(condition, chosen, other));
  // tf2onnx names its nodes after TensorFlow's. Without that name, the author may have written the
  // products.
  const auto names_select = [](std::string_view name) {
    name.remove_prefix(name.rfind('/') + 1);
    name = name.substr(0, name.find_first_of("_:"));
    return name == "Select" || name == "SelectV2";
  };
  if (names_select(sum.name()) || names_select(sum.output().name())) {
    return fixed("{}", fault).by(Evidence::exporter_name);
  }
  return fixed("{}", fault)
      .as(Severity::warning)
      .hint("that is right if the model calls tf.where here")
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "select-as-products",
          .summary = "tf.where is written as products with its mask, which let a NaN through",
          .evidence = Evidence::graph_form,
          .changes_results = true,
          .ops = {"Add"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::select_as_products
