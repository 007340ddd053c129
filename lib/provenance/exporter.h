#pragma once

#include "lib/graph/model.h"
#include "lib/provenance/fx_name.h"
#include "lib/provenance/recorded_call.h"
#include "lib/provenance/signature.h"

namespace onnx_fix::torch {

/// Whether either of PyTorch's exporters wrote the node, so that PyTorch's meaning applies to it.
inline bool is_exported(Node node) {
  return !node.metadata(call_key).empty() || node.graph().model().producer_name() == "pytorch";
}

/// Whether the TorchScript exporter named the node: "/layer/Add_1", or "Add_17" in old versions.
inline bool has_torchscript_name(Node node) {
  return node.graph().model().producer_name() == "pytorch" && node.metadata(call_key).empty() &&
         (node.name().starts_with('/') ||
          (node.name() != node.op() && name_stem(node.name()) == node.op()));
}

/// Whether the node may come from the TorchScript exporter, whatever became of its name.
inline bool may_be_from_torchscript(Node node) {
  return node.graph().model().producer_name() == "pytorch" && node.metadata(call_key).empty() &&
         node.graph().root().metadata(signature_key).empty() && !node.name().starts_with("node_");
}

/// Whether this rule of onnxscript's optimizer built the node.
inline bool is_rewritten_by(Node node, std::string_view optimizer_rule) {
  return node.metadata("pkg.onnxscript.rewriter.rule_name").find(optimizer_rule) !=
         std::string_view::npos;
}

/// Whether the graph's annotations began as the shapes that PyTorch itself worked out.
inline bool has_traced_shapes(Graph graph) { return !graph.root().metadata(signature_key).empty(); }

}  // namespace onnx_fix::torch
