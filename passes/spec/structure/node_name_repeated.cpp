// ONNX's checker lets two nodes of one graph have the same name, and ONNX Runtime refuses that.
//   "add", "add"  ->  "add", "add_fix_1"

#include "lib/graph/names.h"
#include "passes/rule.h"

namespace onnx_fix::passes::node_name_repeated {
namespace {

Outcome repair(Graph graph, Rewriter& rw) {
  const Nodes repeats = nodes_with_repeated_names(graph);
  if (repeats.empty()) return no_match("no name is repeated");
  for (const Node node : repeats) rw.make_name_unique(node);
  if (repeats.size() == 1) return fixed("two nodes are named \"{}\"", repeats[0].name());
  return fixed("{} nodes repeat a name, the first of them \"{}\"", repeats.size(),
               repeats[0].name());
}

}  // namespace

Rule rule() {
  return {.name = "node-name-repeated",
          .summary = "Two nodes of one graph have the same name",
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::node_name_repeated
