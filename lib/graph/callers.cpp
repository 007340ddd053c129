#include "lib/graph/callers.h"

#include "lib/graph/model.h"

namespace onnx_fix {

Nodes calls_of(Graph function) {
  Nodes calls;
  if (!function.is_function()) return calls;
  for (const Graph graph : function.model().graphs()) {
    for (const Node node : graph.nodes()) {
      if (node.callee() == function) calls.push_back(node);
    }
  }
  return calls;
}

}  // namespace onnx_fix
