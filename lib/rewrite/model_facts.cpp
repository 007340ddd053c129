#include "lib/rewrite/model_facts.h"

#include <algorithm>

#include "lib/graph/model.h"
#include "lib/provenance/recorded_call.h"

namespace onnx_fix {

ModelFacts facts_of(const Model& model) {
  const auto records_calls = [](Graph graph) {
    return std::ranges::any_of(graph.nodes(),
                               [](Node node) { return !node.metadata(torch::call_key).empty(); });
  };
  const Graph main = model.main_graph();
  const bool has_calls = std::ranges::any_of(model.graphs(), records_calls);
  return {
      .is_understood = true,
      .is_from_pytorch = has_calls || (model.producer_name() == "pytorch" && !main.nodes().empty()),
      .has_recorded_calls = has_calls,
      .has_dynamic_inputs =
          std::ranges::any_of(main.inputs(), [](Value input) { return !input.static_shape(); })};
}

}  // namespace onnx_fix
