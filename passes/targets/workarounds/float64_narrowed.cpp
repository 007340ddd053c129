// Reports float64 under a target that computes it in float32. No rewrite brings the digits back.

#include "lib/rewrite/rule.h"

namespace onnx_fix::passes {
namespace {

Outcome report_float64(Model& model, Rewriter& rw) {
  for (const Value output : model.main_graph().outputs()) {
    if (output.dtype() != DType::float64) continue;
    return cannot_fix("{} computes float64 in float32, so the output \"{}\" has about 7 digits",
                      rw.profile().title, output.name())
        .hint(fmt::format("export in float32, or accept that with --ignore {}", rw.rule()));
  }
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) {
      if (node.input(0).dtype() != DType::float64) continue;
      return cannot_fix("{} computes float64 in float32", rw.profile().title)
          .at(node)
          .as(Severity::warning);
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
