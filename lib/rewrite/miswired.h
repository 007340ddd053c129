#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix {

/// Whether a node is too damaged for a rule to rebuild: it reads what nothing defines, lies in a
/// cycle, lacks its result, or holds a subgraph where none belongs. The validator reports it.
inline bool is_miswired(Node node) {
  const Fault* fault = node.fault();
  if (fault == nullptr) return false;
  if (fault->kind == Fault::Kind::undefined_input || fault->kind == Fault::Kind::cycle) return true;
  if (fault->kind == Fault::Kind::type || fault->kind == Fault::Kind::shape) return false;
  return !node.output() || !node.subgraphs().empty();
}

}  // namespace onnx_fix
