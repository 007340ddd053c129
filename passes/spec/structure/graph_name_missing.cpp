// ONNX requires every graph to have a name.
//   ""  ->  "main_graph" or "subgraph"

#include "lib/graph/names.h"
#include "passes/rule.h"

namespace onnx_fix::passes::graph_name_missing {
namespace {

Outcome repair(Graph graph, Rewriter& rw) {
  if (graph.is_function() || !graph.name().empty()) return no_match("it has a name, or needs none");
  rw.set_name(graph, graph.is_main() ? "main_graph" : "subgraph");
  return fixed("the graph has no name");
}

}  // namespace

Rule rule() {
  return {.name = "graph-name-missing", .summary = "A graph has no name", .on_graph = repair};
}

}  // namespace onnx_fix::passes::graph_name_missing
