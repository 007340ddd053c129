#include <algorithm>

#include "passes/pytorch/scatter/support/intent.h"
#include "passes/pytorch/scatter/support/lowering.h"

namespace onnx_fix::passes::scatter_accumulation_lost {
namespace {

using namespace scatter;

// Before opset 14, Add takes no narrow integers, and the exporter casts around it.
Use past_widening(Use use) {
  const Node add = use.node.output().only_consumer();
  const DType dtype = use.node.input(0).dtype();
  const Node back = add.output().only_consumer();
  if (!use.node.is("Cast") || !is_integer(dtype) || !back.is("Cast") ||
      back.output().dtype() != dtype)
    return use;
  return use.node.output().uses().front();
}

bool is_addition(Use use) {
  use = past_widening(use);
  return use.node.is("Add") && use.position < 2;
}

Value other_term(Use use) {
  use = past_widening(use);
  return use.node.input(1 - use.position);
}

// The TorchScript exporter writes scatter_add, index_add and index_put(accumulate=True) as
// Add(x, Scatter(zeros, …)), which keeps one of the updates to a slot and loses the rest.
Outcome repair(Node node, Rewriter& rw) {
  const bool is_old_scatter = node.is("Scatter") && node.input(2);
  if ((!is_scatter(node) && !is_old_scatter) || reduction_of(node) != Reduction::none)
    return no_match();
  auto additions = node.output().uses();
  std::erase_if(additions, [](const Use& use) { return !is_addition(use); });
  if (additions.empty() || !node.is_as_exported() || node.input(0).uniform() != 0)
    return no_match();
  if (intent_of(node, rw).reduction || has_unique_targets(node)) return no_match();

  // `x + mask` has this form too. Only where x is zeros would nobody write that.
  const bool may_be_mask =
      node.input(2).uniform() &&
      std::ranges::any_of(additions, [](const Use& use) { return other_term(use).uniform() != 0; });
  if (node.input(2).uniform() == 0) return no_match();
  if (is_old_scatter) {
    if (may_be_mask) return no_match();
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
  if (!may_be_mask) return fixed("repeated indices overwrite each other where they should add up");
  return fixed("if this counts its indices, repeated ones count once; if it is a mask, it is right")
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
