#include "passes/style/fused_forms.h"

#include "passes/rule.h"

namespace onnx_fix::passes::axes {
namespace {

using namespace pattern;
using Ops = std::initializer_list<std::string_view>;

bool is_one_of(Node node, Ops ops) {
  return std::ranges::any_of(ops, [&](std::string_view op) { return node.is(op); });
}

/// Whether one of `ends` reads the value, directly or after a few nodes of `between`.
bool leads_to(Value value, Ops ends, Ops between, int steps_left = 4) {
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    return is_one_of(use.node, ends) ||
           (steps_left > 0 && is_one_of(use.node, between) &&
            leads_to(use.node.output(), ends, between, steps_left - 1));
  });
}

bool weighs_values(Node softmax) {
  return softmax.input(0).producer() &&
         leads_to(softmax.output(), {"MatMul"}, {"Cast", "Dropout", "Identity", "Where"});
}

/// The mean of squares under a root, or the mean that is subtracted before it.
bool is_statistic_of_norm(Node mean) {
  const auto is_mean_square = [](Node node) {
    Value x;
    return node.is("ReduceMean") &&
           match(node.input(0), either(Pow(any, number(2)), Mul(bind(x), same(x)))) &&
           leads_to(node.output(), {"Sqrt"}, {"Add"});
  };
  const auto centres = [&](const Use& use) {
    return use.node.is("Sub") && use.node.input(0) == mean.input(0) &&
           leads_to(use.node.output(), {"ReduceMean"}, {"Cast", "Mul", "Pow"});
  };
  return is_mean_square(mean) || std::ranges::any_of(mean.output().uses(), centres);
}

/// The swapped halves, the doubled angles, or the rotated part joined with the rest.
bool is_part_of_rotation(Node concat) {
  if (concat.input_count() != 2) return false;
  const auto part = either(op("Slice"), op("Split"));
  const auto rotated = Add(Mul(), Mul(op("Concat", Neg())));
  return match(concat, op("Concat", either(Neg(part), rotated), part)) ||
         (concat.input(0) == concat.input(1) && leads_to(concat.output(), {"Cos"}, {"Cast"}));
}

/// Past keys or values, and the new ones.
bool extends_cache(Node concat) {
  return concat.input_count() == 2 && concat.input(0).is_graph_input() &&
         concat.input(0).rank() == 4 &&
         leads_to(concat.output(), {"MatMul", "Attention"},
                  {"Expand", "Mul", "Reshape", "Transpose", "Unsqueeze"}, 7);
}

}  // namespace

bool is_in_fused_form(Node node, const Ints& axes) {
  if (node.is("Concat") && axes == Ints{-2}) return extends_cache(node);
  if (axes != Ints{-1}) return false;
  if (node.is("Softmax")) return weighs_values(node);
  if (node.is("ReduceMean")) return is_statistic_of_norm(node);
  if (node.is("Concat")) return is_part_of_rotation(node);
  // These are fused with the residual sum before them.
  return is_one_of(node, {"LayerNormalization", "RMSNormalization"}) &&
         match(node.input(0), maybe("Cast", Add()));
}

}  // namespace onnx_fix::passes::axes
