#include "lib/graph/training.h"

#include "lib/graph/detail/data.h"

namespace onnx_fix {
namespace {

void collect_operators(const onnx::GraphProto& graph, std::set<std::string>& ops) {
  for (const auto& node : graph.node()) {
    if (is_default_domain(node.domain())) ops.emplace(node.op_type());
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) collect_operators(attribute.g(), ops);
      for (const auto& subgraph : attribute.graphs()) collect_operators(subgraph, ops);
    }
  }
}

}  // namespace

std::set<std::string> training_operators(const Model& model) {
  std::set<std::string> ops;
  for (const auto& training : model.data().proto->training_info()) {
    collect_operators(training.initialization(), ops);
    collect_operators(training.algorithm(), ops);
  }
  return ops;
}

}  // namespace onnx_fix
