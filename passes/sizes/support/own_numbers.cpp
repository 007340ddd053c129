#include "passes/sizes/support/own_numbers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "lib/graph/traits.h"
#include "lib/provenance/call_site.h"
#include "passes/sizes/support/size_formula.h"
#include "passes/sizes/support/weights.h"

namespace onnx_fix::passes {
namespace {

/// Real chains are a few nodes long.
constexpr int max_chain = 64;

bool is_made_of_literals(Value value, int& steps) {
  if (!value) return true;
  if (value.is_stored_constant()) return !is_module_state(value);
  const Node node = value.producer();
  if (--steps < 0 || !node || node.is("Shape") || node.is("Size")) return false;
  if (node.is("CastLike")) return is_made_of_literals(node.input(0), steps);
  return std::ranges::all_of(node.inputs(),
                             [&](Value input) { return is_made_of_literals(input, steps); });
}

bool feeds_only_shapes(Value value, const sizes::Inference& inference, int& steps) {
  --steps;
  if (steps < 0 || value.is_graph_output()) return false;
  return std::ranges::all_of(value.uses(), [&](const Use& use) {
    if (use.position == 1 && (use.node.is("Reshape") || use.node.is("Expand"))) return true;
    const Value next = use.node.output();
    return inference.fact(next).source != sizes::Source::data && !is_float(next.dtype()) &&
           feeds_only_shapes(next, inference, steps);
  });
}

bool is_among(const torch::Argument& argument, double number, DType dtype) {
  const auto given = argument.number();
  return (given && rounds_to(std::abs(*given), std::abs(number), dtype)) ||
         std::ranges::any_of(argument.items,
                             [&](const auto& item) { return is_among(item, number, dtype); });
}

/// Whether the exporter wrote the number as a part of a call that does not depend on any size.
bool belongs_to_call(Use use, double number, const sizes::Inference& inference) {
  const auto site = torch::CallSite::of(use.node);
  if (!site) return false;
  const auto gives_it = [&](const torch::Argument& argument) {
    if (argument.kind == torch::Argument::Kind::list && !argument.ints()) return true;
    if (argument.kind != torch::Argument::Kind::value)
      return is_among(argument, number, use.node.input(use.position).dtype());
    const Value operand = site->operand(argument);
    return !operand || is_literal(operand, inference);
  };
  const torch::Call& call = site->call();
  if (call.is("aten.scaled_dot_product_attention"))
    return !call.keyword("scale") && inference.dim(site->result(), -1).is_constant();
  if (std::ranges::any_of(call.args, gives_it) ||
      std::ranges::any_of(call.kwargs, [&](const auto& entry) { return gives_it(entry.second); }))
    return false;
  return std::ranges::all_of(site->nodes(), [&](Node node) {
    const sizes::Fact& fact = inference.fact(node.output());
    return fact.source == sizes::Source::constants ||
           (fact.dims == inference.dims(use.node.output()) && !node.is("DFT") &&
            !has_trait(node, Trait::reduces));
  });
}

/// `1 + erf(…)` or `1 + tanh(…)`, or a product with it.
bool holds_gelu_gate(Value value, int products = 1) {
  const Node node = value.producer();
  if (node.is("Mul") && products > 0)
    return holds_gelu_gate(node.input(0), 0) || holds_gelu_gate(node.input(1), 0);
  return node.is("Add") && std::ranges::any_of(node.inputs(), [](Value input) {
           return input.producer().is("Erf") || input.producer().is("Tanh");
         });
}

bool belongs_to_activation(Use use, double number) {
  const Node node = use.node;
  const Node next = node.output().only_consumer();
  if (node.is("Clip"))
    return number == 6 && is_float(node.output().dtype()) && node.input(1).uniform() == 0;
  if (next.is("Erf"))
    return rounds_to(std::numbers::sqrt2, node.is("Div") ? number : 1 / number, DType::bfloat16);
  return node.is("Mul") && number == 0.5 &&
         (holds_gelu_gate(node.input(1 - use.position)) ||
          (next.is("Mul") && holds_gelu_gate(next.output())));
}

/// Whether the number scales attention's scores, or one of their factors, by the heads' static
/// width.
bool scales_scores(Use use, double number, const sizes::Inference& inference) {
  if (!use.node.is("Mul") && !use.node.is("Div")) return false;
  const DType dtype = use.node.output().dtype();
  const auto fits = [&](Node product) {
    const auto width = inference.dim(product.input(0), -1).constant();
    if (!product.is("MatMul") || !width || product.input(1).is_stored_constant()) return false;
    const double factor = use.node.is("Div") ? 1 / number : number;
    return std::ranges::any_of(std::array{-0.5, -0.25}, [&](double power) {
      return rounds_to(std::pow(static_cast<double>(*width), power), factor, dtype);
    });
  };
  Node next = use.node.output().only_consumer();
  for (int step = 0; step < max_chain && (has_trait(next, Trait::reshapes) || next.is("Transpose"));
       ++step)
    next = next.output().only_consumer();
  return fits(next) || fits(use.node.input(1 - use.position).producer());
}

}  // namespace

bool is_literal(Value value, const sizes::Inference& inference) {
  int steps = max_chain;
  return value && inference.fact(value).source == sizes::Source::constants &&
         is_made_of_literals(value, steps);
}

bool is_own_number(Use use, double number, const sizes::Inference& inference) {
  // The exporter drops a factor of 1 and a term of 0, so these say nothing.
  if (number == 0 || std::abs(number) == 1 || !std::isfinite(number)) return true;
  const Node node = use.node;
  if (node.is("Pow") && use.position == 1)
    return std::ranges::count(std::array{0.5, 2.0, 3.0}, std::abs(number)) > 0;
  const sizes::Source source = inference.fact(node.output()).source;
  if (source != sizes::Source::data && !is_float(node.output().dtype())) {
    int steps = max_chain;
    if (source == sizes::Source::constants || feeds_only_shapes(node.output(), inference, steps))
      return true;
  }
  return belongs_to_activation(use, number) || scales_scores(use, number, inference) ||
         belongs_to_call(use, number, inference);
}

}  // namespace onnx_fix::passes
