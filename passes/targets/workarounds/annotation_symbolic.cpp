// tract unifies the names that a file gives to sizes with the expressions that it derives, and
// refuses the model where they differ.
//   value_info float[s0 + u1, 8]  ->  none          output float[u0, 8]  ->  float[?, 8]

#include "passes/rule.h"

namespace onnx_fix::passes::annotation_symbolic {
namespace {

Outcome repair(Graph graph, Rewriter& rw) {
  std::set<std::string> of_inputs;
  for (const Value input : graph.root().inputs()) {
    for (const Dim& dim : input.type().shape.value_or(Shape{})) of_inputs.insert(dim.symbol);
  }
  std::size_t count = 0;
  for (const Node node : graph.nodes()) {
    for (const Value value : node.outputs()) {
      Type declared = value.declared_type().value_or(Type{});
      if (!declared.shape || value.dtype() == DType::unknown) continue;
      bool is_changed = false;
      for (std::size_t axis = 0; axis < declared.shape->size(); ++axis) {
        Dim& dim = (*declared.shape)[axis];
        if (dim.symbol.empty() || (value.is_graph_output() && of_inputs.contains(dim.symbol)))
          continue;
        dim.symbol.clear();
        is_changed = true;
      }
      if (!is_changed) continue;
      ++count;
      if (value.is_graph_output())
        rw.declare(value, declared);
      else
        rw.drop_annotation(value);
    }
  }
  if (count == 0) return no_match("no annotation names a size");
  return fixed("{} may refuse the names that the file gives to the sizes of {} value{}",
               rw.profile().title, count, count == 1 ? "" : "s");
}

}  // namespace

Rule rule() {
  return {.name = "annotation-symbolic",
          .summary = "Annotations name sizes, which the target cannot match with its own",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::annotation_symbolic
