#include <algorithm>

#include "lib/graph/versions.h"
#include "passes/spec/structure/domains.h"
#include "passes/spec/versions/conversion.h"
#include "passes/spec/versions/runtime_limits.h"

namespace onnx_fix::passes::opset_too_new {
namespace {

constexpr std::string_view ml_domain = "ai.onnx.ml";

int newest_import(const Model& model, std::string_view domain) {
  int newest = 0;
  for (const Graph graph : model.graphs())
    newest = std::max(newest, graph.opset(domain).value_or(0));
  return newest;
}

Outcome lower_main_opset(Graph visited, Rewriter& rw) {
  if (!visited.is_main()) return no_match();
  Model& model = visited.model();
  const auto limits = versions::runtime_limits(rw.settings());
  // With --opset the user has chosen, and opset-mismatch has checked the choice.
  if (!limits || rw.settings().opset) return no_match();
  const int newest = newest_import(model, "");
  if (newest <= limits->opset) return no_match();
  return versions::convert_opset(model, rw, limits->opset,
                                 fmt::format("the opset is {} and {} loads at most {}", newest,
                                             limits->runtime, limits->opset));
}

// The operators of ai.onnx.ml are not converted, so each must be defined alike in both versions.
Outcome lower_ml_opset(Model& model, Rewriter& rw) {
  const auto limits = versions::runtime_limits(rw.settings());
  if (!limits) return no_match();
  const int version = newest_import(model, ml_domain);
  if (version <= limits->ml_opset) return no_match();
  const auto reason = fmt::format("{} is at version {} and {} loads at most {}", ml_domain, version,
                                  limits->runtime, limits->ml_opset);
  for (const Graph graph : model.graphs()) {
    if (graph.owner() || graph.opset(ml_domain) <= limits->ml_opset) continue;
    for (const Node node : structure::nodes_of_domain(graph, ml_domain)) {
      if (node.schema() && node.schema()->since_version <= limits->ml_opset) continue;
      return cannot_fix("{}, where this operator is missing or defined otherwise", reason).at(node);
    }
    rw.set_import(graph, std::string(ml_domain), limits->ml_opset);
  }
  return fixed("{}", reason);
}

}  // namespace

Rule rule() {
  return {.name = "opset-too-new",
          .summary = "An opset is newer than the targeted release of ONNX Runtime loads",
          .evidence = Evidence::runtime,
          .on_graph = lower_main_opset,
          .on_model = lower_ml_opset};
}

}  // namespace onnx_fix::passes::opset_too_new
