// Once sizes are pinned, what is computed from them is known.
//   Reshape(x, Concat(Gather(Shape(x), [0]), [-1]))  ->  Reshape(x, [3, -1])

#include "passes/rule.h"

#include "lib/graph/infer/infer.h"
#include "passes/sizes/support/declarations.h"

namespace onnx_fix::passes::shape_arithmetic_constant {
namespace {

std::optional<Tensor> known_value(Value value, const sizes::Sizes& sizes) {
  // Longer tensors are weights and masks, whose copies would only grow the file.
  constexpr std::int64_t max_elements = 64;
  if (!value || value.is_stored_constant() || !is_ordinary(value.dtype())) return std::nullopt;
  const sizes::Fact& fact = sizes.fact(value);
  const auto dims = fact.dims ? constants_of(*fact.dims) : std::nullopt;
  if (!dims || fact.source != sizes::Source::constants ||
      product(*fact.dims).constant().value_or(max_elements + 1) > max_elements)
    return std::nullopt;
  const auto elements = sizes.elements(value);
  if (auto numbers = elements && !value.constant() ? constants_of(*elements) : std::nullopt)
    return Tensor::of_ints(value.dtype(), *dims, std::move(*numbers));
  return infer::value_of(value);
}

/// Replaces each known value that an unknown one is computed from with a constant, and counts them.
std::size_t fold(Graph graph, const sizes::Sizes& sizes, Rewriter& rw) {
  const Nodes nodes = graph.nodes();
  std::unordered_map<const ValueData*, Tensor> known;
  for (const Node node : nodes) {
    for (const Value output : node.outputs()) {
      if (auto tensor = known_value(output, sizes))
        known.emplace(output.data(), std::move(*tensor));
    }
  }
  const auto is_known = [&](Value value) { return known.contains(value.data()); };
  const auto stays = [&](const Use& use) {
    return !std::ranges::all_of(use.node.outputs(), is_known);
  };
  std::size_t count = 0;
  for (const Node node : nodes) {
    for (const Value output : node.outputs()) {
      if (!is_known(output)) continue;
      const bool is_returned = output.is_graph_output();
      // An output needs a node to produce it, and an Identity of a constant cannot be simpler.
      if (is_returned && node.is("Identity") && node.input(0).is_stored_constant()) continue;
      if (!is_returned && std::ranges::none_of(output.uses(), stays)) continue;
      rw.move_to(node);
      rw.replace(output, rw.constant(known.at(output.data())));
      ++count;
    }
  }
  return count;
}

/// Puts the nodes of the branch that always runs in the place of the If.
bool inline_branch(Node node, const sizes::Sizes& sizes, Rewriter& rw) {
  const auto condition = node.is("If") ? sizes.elements(node.input(0)) : std::nullopt;
  if (!condition || condition->size() != 1 || !condition->front().is_constant()) return false;
  const Graph branch = node.subgraph(condition->front() == 0 ? "else_branch" : "then_branch");
  const Nodes nodes = branch.nodes();
  const auto is_nested = [](Node inner) {
    return !inner.subgraphs().empty() || !inner.domain().empty();
  };
  const auto is_small = [](Value value) { return value.constant() && is_ordinary(value.dtype()); };
  if (branch.outputs().size() != node.outputs().size() || std::ranges::any_of(nodes, is_nested) ||
      !std::ranges::all_of(branch.initializers(), is_small))
    return false;
  rw.move_to(node);
  std::unordered_map<const ValueData*, Value> moved;
  for (const Value value : branch.initializers())
    moved[value.data()] = rw.constant(*value.constant());
  const auto outside = [&](Value value) {
    return moved.contains(value.data()) ? moved[value.data()] : value;
  };
  for (const Node inner : nodes) {
    Values inputs = inner.inputs();
    std::ranges::transform(inputs, inputs.begin(), outside);
    const Node copy = rw.copy(inner, inputs).producer();
    for (std::size_t i = 0; i < inner.outputs().size(); ++i) {
      if (inner.output(i)) moved[inner.output(i).data()] = copy.output(i);
    }
  }
  for (std::size_t i = 0; i < node.outputs().size(); ++i) {
    if (node.output(i)) rw.replace(node.output(i), outside(branch.outputs()[i]));
  }
  return true;
}

Value first_misinferred(const Model& model, const sizes::Sizes& sizes) {
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.is_unreachable() ? Nodes{} : graph.nodes()) {
      const Value value = node.output();
      // pool-window-in-padding may cut off the window that ONNX counts.
      if (!misinferred_axes(value, sizes).empty() &&
          !value.only_consumer().built_by("pool-window-in-padding"))
        return value;
    }
  }
  return {};
}

Outcome repair(Model& model, Rewriter& rw) {
  if (!pins_sizes(rw.settings())) return no_match("no size is pinned");
  const Request request = requested_shapes(model, rw.settings());
  if (!request.shapes.empty() || !request.problem.empty())
    return no_match("the sizes could not be pinned");
  const sizes::Sizes& sizes = sizes::of(model);
  if (std::ranges::any_of(sizes.requirements(), &sizes::Requirement::is_impossible))
    return no_match("the model does not run at these sizes");
  if (const Value value = first_misinferred(model, sizes)) {
    return cannot_fix(
               "at the pinned sizes ONNX's inference gives {} for a result of the shape {}, and "
               "ONNX Runtime computes later shapes from that",
               value.type(), dims_text(*sizes.dims(value)))
        .at(value.producer())
        .as(Severity::error)
        .hint("add --opset 22, or leave the size dynamic");
  }
  std::size_t count = 0;
  for (const Graph graph : model.graphs()) count += fold(graph, sizes, rw);
  const bool has_folded = count > 0;
  for (const Node node : has_folded ? Nodes{} : model.main_graph().nodes()) {
    if (inline_branch(node, sizes, rw)) ++count;
  }
  const auto outputs = redeclare(model, sizes, rw, true);
  if (count == 0 && outputs.empty()) return no_match("nothing more follows from the pinned sizes");
  return fixed("{} computed {} known from the pinned sizes{}", count,
               count == 1 ? "value is" : "values are", outputs);
}

}  // namespace

Rule rule() {
  return {.name = "shape-arithmetic-constant",
          .summary = "Pinned sizes make the arithmetic on shapes constant",
          .severity = Severity::note,
          .evidence = Evidence::assumption,
          .explains_invalid_pin = true,
          .is_demanded = pins_sizes,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::shape_arithmetic_constant
