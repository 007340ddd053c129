// Reports float64 under a target that computes it in float32. No rewrite brings the digits back.

#include "passes/rule.h"

namespace onnx_fix::passes {
namespace {

Outcome report_float64(Model& model, Rewriter& rw) {
  const auto hint = fmt::format("export in float32, or accept that with --ignore {}", rw.rule());
  for (const Value output : model.main_graph().outputs()) {
    if (output.dtype() != DType::float64) continue;
    return cannot_fix("{} computes float64 in float32, so the output \"{}\" has about 7 digits",
                      rw.profile().title, output.name())
        .hint(hint);
  }
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) {
      // TorchScript stores Python's numbers as float64, and casts them.
      if (node.input(0).dtype() != DType::float64 || node.output().constant()) continue;
      return cannot_fix("{} computes float64 in float32", rw.profile().title).at(node).hint(hint);
    }
  }
  return no_match("nothing is computed in float64");
}

}  // namespace

// The result is still called float64, so nothing shows the loss.
namespace float64_narrowed_silently {
Rule rule() {
  return {.name = "float64-narrowed-silently",
          .summary = "The target returns float64 that it has computed in float32",
          .evidence = Evidence::runtime,
          .opt_in = true,
          .on_model = report_float64};
}
}  // namespace float64_narrowed_silently

namespace float64_narrowed {
Rule rule() {
  return {.name = "float64-narrowed",
          .summary = "The target imports float64 as float32",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .on_model = report_float64};
}
}  // namespace float64_narrowed

}  // namespace onnx_fix::passes
