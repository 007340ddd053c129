#include "lib/instrument/reach.h"

#include "lib/graph/corrections.h"
#include "lib/graph/follow.h"
#include "lib/graph/model.h"

namespace onnx_fix::verify {
namespace {

/// The values of the main graph that depend on the chosen nodes, which may be in any graph.
template <class IsSource>
std::set<std::string> values_reached_from(const Model& model, IsSource is_source,
                                          bool through_sizes) {
  Values sources;
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) {
      if (is_source(node)) append_values(sources, node.outputs());
    }
  }
  std::set<std::string> names;
  follow_values(sources, [&](Value value, Values& next) {
    if (value.graph().is_main()) names.emplace(value.name());
    for (const Use use : value.uses()) {
      const bool reads_only_sizes = use.node.is("Shape") || use.node.is("Size");
      if (through_sizes || !reads_only_sizes) append_values(next, use.node.outputs());
    }
    if (!value.is_graph_output()) return;
    append_values(next, value.graph().owner().outputs());
    for (const Node call : calls_of(value.graph())) append_values(next, call.outputs());
  });
  return names;
}

}  // namespace

bool draws_random_numbers(Node node) {
  if (node.is("Dropout")) return node.input(2) && node.input(2).uniform() != 0.0;
  return node.is("Bernoulli") || node.is("Multinomial") ||
         (node.domain().empty() && node.op().starts_with("Random"));
}

std::set<std::string> random_values(const Model& model) {
  return values_reached_from(model, draws_random_numbers, /*through_sizes=*/false);
}

std::set<std::string> corrected_values(const Model& model) {
  return values_reached_from(model, corrects_results, /*through_sizes=*/true);
}

}  // namespace onnx_fix::verify
