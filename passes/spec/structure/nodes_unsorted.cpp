// ONNX requires each node to come after those whose results it reads.
//   z = g(y); y = f(x)  ->  y = f(x); z = g(y)

#include "passes/rule.h"

namespace onnx_fix::passes::nodes_unsorted {
namespace {

bool is_in_cycle(Node node) { return node.fault() && node.fault()->kind == Fault::Kind::cycle; }

Outcome repair(Graph graph, Rewriter& rw) {
  // A cycle has no order, and the validator names a node in it.
  if (graph.is_sorted() || std::ranges::any_of(graph.nodes(), is_in_cycle))
    return no_match("the nodes are in order, or form a cycle");
  rw.sort(graph);
  return fixed("a node comes before one whose result it needs");
}

}  // namespace

Rule rule() {
  return {.name = "nodes-unsorted",
          .summary = "A node comes before one whose result it needs",
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::nodes_unsorted
