// Where one tensor is the example for two inputs, the exporter makes every use read the last of
// them.
//   f(a, b), exported with (t, t)  ->  f(b, b), which is reported

#include "passes/rule.h"

namespace onnx_fix::passes::input_aliased {
namespace {

/// How often the graph reads the elements of an input.
std::size_t count_reads(Value input) {
  const auto uses = input.uses();
  const auto reads = std::ranges::count_if(
      uses, [](const Use& use) { return !use.node.is("Shape") && !use.node.is("Size"); });
  return static_cast<std::size_t>(reads) + (input.is_graph_output() ? 1 : 0);
}

Outcome report(Model& model, Rewriter& /*rw*/) {
  const Graph graph = model.main_graph();
  if (!torch::has_traced_shapes(graph))
    return no_match("the dynamo exporter did not write the model");
  // For each type, the first input that nothing reads.
  std::map<std::string, Value> unread;
  for (const Value input : graph.inputs()) {
    if (input.is_initializer()) continue;
    const std::size_t reads = count_reads(input);
    const std::string type = format_as(input.type());
    if (reads == 0) unread.emplace(type, input);
    // The later input has the uses of both.
    const auto earlier = unread.find(type);
    if (reads < 2 || earlier == unread.end()) continue;
    return cannot_fix(
               "nothing reads the input \"{}\", and \"{}\" has the same type; if one tensor was "
               "the example for both, \"{}\" is read in its place",
               earlier->second.name(), input.name(), input.name())
        .hint("export with a separate example for each input, as in (x, x.clone())");
  }
  return no_match("no unread input comes before one of its type that is read twice");
}

}  // namespace

Rule rule() {
  return {.name = "input-aliased",
          .summary = "An input is never read, because one tensor may have been the example for two",
          .severity = Severity::warning,
          .evidence = Evidence::guess,
          .on_model = report};
}

}  // namespace onnx_fix::passes::input_aliased
