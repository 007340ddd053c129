#pragma once

#include <algorithm>

#include "lib/graph/graph.h"
#include "lib/schema/schema.h"

namespace onnx_fix {

/// Whether a node is too damaged for a rule to rebuild: it reads what nothing defines, lies in a
/// cycle, has no result or too many, takes an earlier value's name, or holds a subgraph where none
/// belongs. The validator reports it.
inline bool is_miswired(Node node) {
  const Fault* fault = node.fault();
  if (fault == nullptr) return false;
  if (fault->kind == Fault::Kind::undefined_input || fault->kind == Fault::Kind::cycle) return true;
  if (fault->kind == Fault::Kind::type || fault->kind == Fault::Kind::shape) return false;
  const Values outputs = node.outputs();
  const auto is_redefined = [&](Value value) {
    return value && node.graph().find(value.name()) != value;
  };
  if (!node.output() || !node.subgraphs().empty() || std::ranges::any_of(outputs, is_redefined))
    return true;
  return node.schema() != nullptr && node.schema()->outputs.size() == 1 &&
         node.schema()->output(outputs.size() - 1) == nullptr;
}

}  // namespace onnx_fix
