#include "passes/spec/versions/conversion.h"
#include "passes/spec/versions/runtime_limits.h"

namespace onnx_fix::passes::opset_mismatch {
namespace {

// A graph rule, since only those are tried again once a function has been cloned.
Outcome repair(Graph graph, Rewriter& rw) {
  const auto wanted = rw.settings().opset;
  if (!wanted || !graph.is_main()) return no_match();
  if (const auto limits = versions::runtime_limits(rw.settings());
      limits && *wanted > limits->opset) {
    return cannot_fix("opset {} was asked for, and {} loads at most {}", *wanted, limits->runtime,
                      limits->opset);
  }
  const auto opset = graph.opset().value_or(*wanted);
  const auto reason = opset == *wanted
                          ? fmt::format("a function is not at opset {}, which was asked for", opset)
                          : fmt::format("the opset is {} where {} was asked for", opset, *wanted);
  return versions::convert_opset(graph.model(), rw, *wanted, reason);
}

}  // namespace

Rule rule() {
  return {.name = "opset-mismatch",
          .summary = "The model's opset is not the one that --opset asks for",
          .is_demanded = [](const Settings& settings) { return settings.opset.has_value(); },
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::opset_mismatch
