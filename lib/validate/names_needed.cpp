#include "lib/validate/names_needed.h"

#include <onnx/onnx_pb.h>

namespace onnx_fix {
namespace {

void list_names_within(const onnx::GraphProto& graph, Names& names) {
  for (const auto& tensor : graph.initializer()) names.push_back(tensor.name());
  for (const auto& sparse : graph.sparse_initializer()) names.push_back(sparse.values().name());
  for (const auto& node : graph.node()) {
    list_names_needed(node, names);
    names.insert(names.end(), node.output().begin(), node.output().end());
  }
}

}  // namespace

void list_names_needed(const onnx::NodeProto& node, Names& names) {
  names.insert(names.end(), node.input().begin(), node.input().end());
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) list_names_within(attribute.g(), names);
    for (const auto& graph : attribute.graphs()) list_names_within(graph, names);
  }
}

}  // namespace onnx_fix
