// Converts the model to the newest opset that the target loads.
//   ReduceMean(x, [1]) at opset 18  ->  ReduceMean<axes = [1]>(x) at opset 13

#include "passes/rule.h"

#include "lib/graph/versions.h"
#include "passes/spec/structure/domains.h"
#include "passes/spec/versions/conversion.h"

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
  if (!visited.is_main()) return no_match("a subgraph has the opset of its model");
  Model& model = visited.model();
  const Profile& target = rw.profile();
  // With --opset the user has chosen, and opset-mismatch has checked the choice.
  if (rw.settings().opset) return no_match("--opset decides");
  const int newest = newest_import(model, "");
  if (!target.opset || newest <= *target.opset) return no_match("the target loads this opset");
  return versions::convert_opset(
      model, rw, *target.opset,
      fmt::format("the opset is {} and {} loads at most {}", newest, target.title, *target.opset));
}

// The operators of ai.onnx.ml are not converted, so each must be defined alike in both versions.
Outcome lower_ml_opset(Model& model, Rewriter& rw) {
  const Profile& target = rw.profile();
  if (!target.ml_opset) return no_match("the target loads every version");
  const int version = newest_import(model, ml_domain);
  if (version <= *target.ml_opset) return no_match("the target loads this version");
  const auto reason = fmt::format("{} is at version {} and {} loads at most {}", ml_domain, version,
                                  target.title, *target.ml_opset);
  for (const Graph graph : model.graphs()) {
    if (graph.owner() || graph.opset(ml_domain) <= *target.ml_opset) continue;
    for (const Node node : structure::nodes_of_domain(graph, ml_domain)) {
      if (node.schema() && node.schema()->since_version <= *target.ml_opset) continue;
      return cannot_fix("{}, where this operator is missing or defined differently", reason)
          .at(node);
    }
    rw.set_import(graph, std::string(ml_domain), *target.ml_opset);
  }
  return fixed("{}", reason);
}

}  // namespace

Rule rule() {
  return {.name = "opset-too-new",
          .summary = "An opset is newer than the target loads",
          .evidence = Evidence::runtime,
          .on_graph = lower_main_opset,
          .on_model = lower_ml_opset};
}

}  // namespace onnx_fix::passes::opset_too_new
