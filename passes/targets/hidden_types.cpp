#include "passes/targets/hidden_types.h"

#include <algorithm>
#include <cstddef>
#include <set>

namespace onnx_fix::passes {
namespace {

std::set<DType> types_where_calls_differ(const Model& model) {
  std::set<DType> passed;
  for (const Graph graph : model.graphs()) {
    for (const Node call : graph.nodes()) {
      const Values formals = call.callee().inputs();
      for (std::size_t i = 0; i < formals.size(); ++i) {
        if (formals[i].dtype() == DType::unknown) passed.insert(call.input(i).dtype());
      }
    }
  }
  return passed;
}

/// The first of those types that an untyped input of the node may have, and has no kernel for.
DType type_without_kernel(Node node, const std::set<DType>& passed, const Accepts& runs) {
  const Values inputs = node.schema() != nullptr ? node.inputs() : Values{};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto* formal = node.schema()->input(i);
    if (formal == nullptr || !inputs[i] || inputs[i].dtype() != DType::unknown) continue;
    const auto lacking = std::ranges::find_if(
        passed, [&](DType dtype) { return formal->allows(dtype) && !runs(node, *formal, dtype); });
    if (lacking != passed.end()) return *lacking;
  }
  return DType::unknown;
}

}  // namespace

Outcome kernel_hidden_by_calls(const Model& model, const Accepts& runs) {
  const auto graphs = model.graphs();
  if (!graphs.back().root().is_function()) return no_match();
  const auto passed = types_where_calls_differ(model);
  for (const Graph graph : graphs) {
    for (const Node node : graph.root().is_function() ? graph.nodes() : Nodes{}) {
      const DType dtype = type_without_kernel(node, passed, runs);
      if (dtype == DType::unknown) continue;
      return needs_types("ONNX Runtime has no CPU kernel for {} {}, which a call may ask for",
                         dtype, node.op())
          .at(node);
    }
  }
  return no_match();
}

}  // namespace onnx_fix::passes
