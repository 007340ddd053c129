// An import that no node uses keeps a runtime from loading the model.
//   opset_import: ["" : 18, "ai.onnx.ml" : 9]  ->  opset_import: ["" : 18]

#include "passes/rule.h"

#include "lib/graph/versions.h"
#include "passes/spec/structure/domains.h"

namespace onnx_fix::passes::opset_import_unused {
namespace {

// A runtime checks the version of every domain that it knows, whether or not a node uses it.
Outcome repair(Graph graph, Rewriter& rw) {
  if (graph != graph.root()) return no_match("a subgraph has no imports of its own");
  std::string dropped;
  for (const auto& [domain, version] : imports(graph)) {
    const auto newest = domain == "com.microsoft" ? 1 : newest_opset(domain);
    if (domain.empty() || !newest || version <= *newest) continue;
    if (!structure::nodes_of_domain(graph, domain).empty()) continue;
    rw.remove_import(graph, domain);
    dropped += fmt::format("{}{} {}", dropped.empty() ? "" : ", ", domain, version);
  }
  if (dropped.empty()) return no_match("no unused import keeps the model from loading");
  return fixed("an unused domain is imported at a version that does not exist: {}", dropped);
}

}  // namespace

Rule rule() {
  return {.name = "opset-import-unused",
          .summary = "A domain that no node uses is imported at a version that does not exist",
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::opset_import_unused
