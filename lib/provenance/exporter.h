#pragma once

#include "lib/graph/model.h"
#include "lib/provenance/recorded_call.h"
#include "lib/provenance/signature.h"

namespace onnx_fix::torch {

/// Whether either of PyTorch's exporters wrote the node, so that PyTorch's meaning applies to it.
inline bool is_exported(Node node) {
  return !node.metadata(call_key).empty() || node.graph().model().producer_name() == "pytorch";
}

/// Whether the graph's annotations began as the shapes that PyTorch itself worked out.
inline bool has_traced_shapes(Graph graph) { return !graph.root().metadata(signature_key).empty(); }

}  // namespace onnx_fix::torch
