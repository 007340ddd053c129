#include "lib/graph/annotations.h"

#include "lib/graph/detail/data.h"
#include "lib/tensor/proto.h"

namespace onnx_fix {

std::vector<Annotation> contradicted_annotations(Graph graph) {
  std::vector<Annotation> found;
  const auto collect = [&](const auto& entries, Annotation::Place place) {
    for (const onnx::ValueInfoProto& entry : entries) {
      const Value value = graph.find(entry.name());
      if (!value || value.data()->is_removed) continue;
      if (place == Annotation::Place::value_info && value.data()->annotation_dropped) continue;
      Type declared = to_type(entry.type());
      if (contradicts(declared, value.type())) found.push_back({value, std::move(declared), place});
    }
  };
  if (graph.is_function()) {
    collect(graph.data()->function->value_info(), Annotation::Place::value_info);
    return found;
  }
  const auto& proto = *graph.data()->proto;
  collect(proto.input(), Annotation::Place::input);
  collect(proto.value_info(), Annotation::Place::value_info);
  collect(proto.output(), Annotation::Place::output);
  return found;
}

std::vector<Annotation> incomplete_outputs(Graph graph) {
  std::vector<Annotation> found;
  for (const auto& entry : graph.data()->proto->output()) {
    Type declared = to_type(entry.type());
    if (declared.kind == Type::Kind::other) continue;
    if (declared.dtype != DType::unknown && declared.shape) continue;
    found.push_back({graph.find(entry.name()), std::move(declared), Annotation::Place::output});
  }
  return found;
}

void edit::declare_container(Value output) {
  for (auto* graph : output.data()->output_of) {
    if (graph->proto == nullptr) continue;
    for (auto& entry : *graph->proto->mutable_output()) {
      if (entry.name() == output.name()) *entry.mutable_type() = output.data()->type->proto;
    }
  }
}

}  // namespace onnx_fix
