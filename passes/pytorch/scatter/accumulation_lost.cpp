// The TorchScript exporter writes scatter_add, index_add and index_put(accumulate=True) as an
// overwrite, which keeps one of the updates to a slot and loses the rest.
//   Add(x, Scatter(zeros, index, src))  ->  Add(x, Scatter<reduction="add">(zeros, index, src))

#include "passes/rule.h"

#include "lib/graph/names.h"
#include "lib/provenance/traced_file.h"
#include "passes/pytorch/scatter/support/equal_updates.h"
#include "passes/pytorch/scatter/support/intent.h"
#include "passes/support/scatter/building.h"

namespace onnx_fix::passes::scatter_accumulation_lost {
namespace {

using namespace scatter;

/// Before opset 14, Add takes no narrow integers, and the exporter casts around it.
Use past_widening(Use use) {
  const Node add = use.node.output().only_consumer();
  const DType dtype = use.node.input(0).dtype();
  const Node back = add.output().only_consumer();
  if (!use.node.is("Cast") || !is_integer(dtype) || !back.is("Cast") ||
      back.output().dtype() != dtype)
    return use;
  return use.node.output().uses().front();
}

Value other_term(Use use) { return past_widening(use).node.input(0); }

/// The exporter puts the scatter second, and gives its zeros the shape of the first term.
bool is_exporters_addition(Use use) {
  const Value scattered = use.node.input(use.position);
  const Use sum = past_widening(use);
  if (!sum.node.is("Add") || sum.position != 1) return false;
  const Value self = other_term(use);
  Type zeros = scattered.type();
  zeros.dtype = DType::unknown;
  return !contradicts(self.type(), zeros);
}

/// What the nodes around an overwrite show about the call that it came from.
enum class Origin : std::uint8_t {
  overwrite,
  /// An optimizer has removed what would tell.
  unknown,
  /// `x + zeros_like(x).scatter(…)` gives the same nodes, but is undefined wherever the two differ.
  likely_sum,
  sum,
};

/// index_add broadcasts its updates to a slice of `self`, and its index to the updates.
bool has_form_of_index_add(Node node, Value self) {
  using namespace pattern;
  const Value src = node.input(2);
  const auto is_folded = [&](Value shape) { return shape.ints() && self.constant(); };
  return match(node.input(1), op("Expand", any, op("Shape", same(src)))) &&
         match(src, op("Expand", any, either(op("Shape", op("Slice", same(self))), is_folded)));
}

Origin origin_of(Node node, Value self, const Rewriter& rw) {
  if (has_form_of_index_add(node, self)) return Origin::sum;
  // From opset 16 scatter_add keeps its sum. Our conversion from an older one marks the node.
  const bool may_be_scatter_add = rw.opset() < 16 || node.role() != Role::original;
  if (!torch::is_as_traced(node.graph().model())) {
    const bool may_be_mask = node.input(2).uniform() && !may_be_scatter_add;
    return self.uniform() == 0 && !may_be_mask ? Origin::likely_sum : Origin::unknown;
  }

  // The exporter makes its zeros last. A program makes them before it computes what to write.
  const Node zeros = node.input(0).producer();
  const auto is_later = [&](Value value) {
    return value.producer().role() == Role::original && comes_before(zeros, value.producer());
  };
  const Node shape = zeros.input(0).producer();
  const bool is_self_later = !self.is_stored_constant() && is_later(calls::behind(self, "Cast"));
  if (is_later(node.input(1)) || is_later(node.input(2)) || is_self_later || shape.is("Concat") ||
      !node.output().only_consumer())
    return Origin::overwrite;
  if (node.is("ScatterND")) return zeros.is("ConstantOfShape") ? Origin::sum : Origin::likely_sum;
  if (may_be_scatter_add) return Origin::likely_sum;
  // ONNX's own converter leaves annotations.
  return torch::is_bare_torchscript(node.graph().model()) ? Origin::overwrite : Origin::unknown;
}

Outcome repair(Node node, Rewriter& rw) {
  const bool is_old_scatter = node.is("Scatter") && node.input(2);
  if ((!is_scatter(node) && !is_old_scatter) || reduction_of(node) != Reduction::none)
    return no_match("not an overwrite");
  if (!torch::may_be_from_torchscript(node))
    return no_match("the TorchScript exporter did not write it");
  if (!node.is_as_exported()) return no_match("another rule has corrected it");
  auto additions = node.output().uses();
  std::erase_if(additions, [](const Use& use) { return !is_exporters_addition(use); });
  if (additions.empty() || node.input(0).uniform() != 0)
    return no_match("not a scatter into zeros that is then added to a tensor of their shape");
  if (intent_of(node, rw).reduction) return no_match("its reduction is known");
  if (has_unique_targets(node)) return no_match("its indices cannot repeat");
  if (node.input(2).uniform() == 0) return no_match("all its updates are zero");

  const Origin origin = origin_of(node, other_term(additions.front()), rw);
  if (origin == Origin::overwrite) return no_match("the program itself scatters into zeros");
  // Nobody adds a deliberate overwrite to zeros.
  const bool may_be_deliberate =
      origin != Origin::sum &&
      std::ranges::any_of(additions, [](const Use& use) { return other_term(use).uniform() != 0; });
  if (may_be_deliberate && updates_follow_from_index(node))
    return no_match("the updates to one slot are equal, so overwriting is well defined");
  const bool may_be_mask = may_be_deliberate && node.input(2).uniform();
  if (is_old_scatter) {
    if (may_be_mask) return no_match("it may be a mask");
    return cannot_fix(
               "repeated indices overwrite each other where they should add up, and the repair "
               "needs opset 11")
        .hint("raise the model with --opset 16");
  }
  if (auto refused = refusal(node.input(0), Reduction::sum)) return *refused;

  const Value sum = as_elements(
      rw, node, [&](const Scatter& scatter) { return reduce(rw, scatter, Reduction::sum); });
  if (additions.size() == node.output().uses().size() && !node.output().is_graph_output()) {
    rw.replace(node.output(), sum);
  } else {
    for (const Use& use : additions) rw.set_input(use.node, use.position, sum);
  }
  if (!may_be_mask && origin != Origin::unknown)
    return fixed("repeated indices overwrite each other where they should add up");
  return fixed("{}", may_be_mask
                         ? "if this counts its indices, repeated ones count once; if it is a mask, "
                           "it is right"
                         : "if this adds up, as index_add does, repeated indices overwrite each "
                           "other; if it is a scatter, it is right")
      .by(Evidence::guess)
      .as(Severity::warning)
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "scatter-accumulation-lost",
          .summary = "An accumulating scatter was exported as an overwrite and an Add",
          .evidence = Evidence::graph_form,
          .changes_results = true,
          .ops = {"ScatterElements", "ScatterND", "Scatter"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_accumulation_lost
