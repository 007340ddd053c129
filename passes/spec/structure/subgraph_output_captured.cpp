// A subgraph must make each of its outputs itself.
//   return outer  ->  return Identity(outer)

#include "passes/rule.h"

namespace onnx_fix::passes::subgraph_output_captured {
namespace {

bool is_defined(Value value) {
  return value.producer() || value.is_graph_input() || value.is_initializer();
}

Outcome repair(Graph graph, Rewriter& rw) {
  if (!graph.owner()) return no_match("not a subgraph");
  const Values outputs = graph.outputs();
  Value first;
  for (std::size_t position = 0; position < outputs.size(); ++position) {
    const Value output = outputs[position];
    if (output.graph() == graph || !is_defined(output)) continue;
    const Value own = rw.op("Identity", {output});
    rw.set_subgraph_output(graph, position, own);
    if (!first) first = output;
  }
  if (!first) return no_match("it makes all its outputs itself");
  return fixed("returns \"{}\", which belongs to an enclosing graph", first.name());
}

}  // namespace

Rule rule() {
  return {.name = "subgraph-output-captured",
          .summary = "A subgraph returns a value of an enclosing graph without an Identity",
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::subgraph_output_captured
