#include <algorithm>
#include <cstddef>
#include <set>
#include <vector>

#include "lib/rewrite/rule.h"
#include "passes/kernels/kernel_table.h"
#include "passes/types/regions.h"

namespace onnx_fix::passes::kernel_missing {
namespace {

/// A node of a function that has no type because the calls differ, and that lacks a kernel for one
/// of the types that such calls pass.
Node hidden_in_function(const Model& model, const Accepts& runs) {
  const auto graphs = model.graphs();
  if (!graphs.back().root().is_function()) return {};
  std::set<DType> passed;
  for (const Graph graph : graphs) {
    for (const Node call : graph.nodes()) {
      const Values formals = call.callee().inputs();
      for (std::size_t i = 0; i < formals.size(); ++i) {
        if (formals[i].dtype() == DType::unknown) passed.insert(call.input(i).dtype());
      }
    }
  }
  for (const Graph graph : graphs) {
    for (const Node node : graph.root().is_function() ? graph.nodes() : Nodes{}) {
      const std::size_t inputs = node.schema() != nullptr ? node.inputs().size() : 0;
      for (std::size_t i = 0; i < inputs; ++i) {
        const auto* formal = node.schema()->input(i);
        if (formal == nullptr || !node.input(i) || node.input(i).dtype() != DType::unknown)
          continue;
        const auto lacks = [&](DType d) { return formal->allows(d) && !runs(node, *formal, d); };
        if (std::ranges::any_of(passed, lacks)) return node;
      }
    }
  }
  return {};
}

Outcome repair(Model& model, Rewriter& rw) {
  const Target target = rw.settings().target;
  if (target == Target::tensorrt) return no_match();
  const Accepts runs = onnxruntime_kernels(rw.settings());
  const bool repairs = target == Target::onnxruntime;
  if (const Node hidden = repairs ? hidden_in_function(model, runs) : Node{}) {
    return needs_types("may have no kernel in ONNX Runtime for one of its function's calls")
        .at(hidden);
  }
  auto found = find_substitutions(model, runs);
  // The one warning stands for the other kernel rules too. It leaves out what has its own error.
  std::erase_if(found, [&](const Substitution& one) {
    return repairs ? !one.possible() || !one.exact : one.node.fault() != nullptr;
  });
  if (found.empty()) return no_match();

  auto message = fmt::format("ONNX Runtime has no CPU kernel for {}", list_refused(found));
  if (repairs) {
    message +=
        fmt::format("; computed {} in {}", count_nodes(compute_in_substitutes(rw, found, runs)),
                    list_substitutes(found));
  }
  return fixed("{}", message).at(found.front().node).only_for(Target::onnxruntime);
}

}  // namespace

Rule rule() {
  return {.name = "kernel-missing",
          .summary = "ONNX Runtime has no CPU kernel for an operator in its type",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::kernel_missing
