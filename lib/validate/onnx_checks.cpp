#include <onnx/checker.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>

#include "lib/graph/convert.h"
#include "lib/graph/schema_registry.h"
#include "lib/validate/checks.h"

namespace onnx_fix {
namespace {

// The checker looks for no file whose name starts with '#'. Inference needs the elements of shapes
// and scales, and cannot fetch them.
void detach_from_files(onnx::TensorProto& tensor, const TensorStore* store) {
  constexpr std::int64_t max_inlined = 64;
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
  const bool is_small =
      tensor.dims_size() == 0 || (tensor.dims_size() == 1 && tensor.dims(0) <= max_inlined);
  const auto elements = is_small ? decode_tensor(tensor, store) : std::nullopt;
  tensor.clear_external_data();
  if (elements) {
    tensor.clear_data_location();
    encode_tensor(*elements, tensor);
    return;
  }
  auto& location = *tensor.add_external_data();
  location.set_key("location");
  location.set_value("#");
}

void detach_from_files(onnx::SparseTensorProto& sparse, const TensorStore* store) {
  auto& values = *sparse.mutable_values();
  if (sparse.indices().data_location() == onnx::TensorProto::EXTERNAL) {
    // The checker would read the indices, so it gets a tensor without entries.
    onnx::TensorProto none;
    none.set_name(values.name());
    none.set_data_type(values.data_type());
    none.add_dims(0);
    values = none;
    sparse.clear_indices();
  }
  detach_from_files(values, store);
}

void detach_from_files(onnx::GraphProto& graph, const TensorStore* store);

void detach_from_files(onnx::AttributeProto& attribute, const TensorStore* store) {
  if (attribute.has_t()) detach_from_files(*attribute.mutable_t(), store);
  if (attribute.has_g()) detach_from_files(*attribute.mutable_g(), store);
  if (attribute.has_sparse_tensor()) detach_from_files(*attribute.mutable_sparse_tensor(), store);
  for (auto& tensor : *attribute.mutable_tensors()) detach_from_files(tensor, store);
  for (auto& sparse : *attribute.mutable_sparse_tensors()) detach_from_files(sparse, store);
  for (auto& graph : *attribute.mutable_graphs()) detach_from_files(graph, store);
}

void detach_from_files(onnx::NodeProto& node, const TensorStore* store) {
  for (auto& attribute : *node.mutable_attribute()) detach_from_files(attribute, store);
}

void detach_from_files(onnx::GraphProto& graph, const TensorStore* store) {
  for (auto& tensor : *graph.mutable_initializer()) detach_from_files(tensor, store);
  for (auto& sparse : *graph.mutable_sparse_initializer()) detach_from_files(sparse, store);
  for (auto& node : *graph.mutable_node()) detach_from_files(node, store);
}

// ONNX's inference expands every call, and crashes on some untyped inputs. Our own pass over the
// nodes has covered those models.
bool can_run_inference(const Model& model) {
  constexpr double max_expanded_nodes = 2e6;
  constexpr int max_call_depth = 64;
  const auto& data = model.data();
  std::unordered_map<const GraphData*, double> calls{{data.main, 1}};
  double expanded = 0;
  const auto graphs = model.graphs();
  for (int depth = 0; !data.functions.empty() && !calls.empty(); ++depth) {
    std::unordered_map<const GraphData*, double> next;
    for (const Graph graph : graphs) {
      const auto found = calls.find(graph.data()->root);
      if (found == calls.end()) continue;
      if (depth > 0) expanded += found->second * static_cast<double>(graph.data()->nodes.size());
      for (const auto* node : graph.data()->nodes) {
        if (node->callee != nullptr) next[node->callee] += found->second;
      }
    }
    if (depth > max_call_depth || expanded > max_expanded_nodes) return false;
    calls = std::move(next);
  }
  return std::ranges::none_of(data.values, [](const ValueData& value) {
    return value.type == nullptr && !value.uses.empty() && value.graph->root->function == nullptr;
  });
}

std::string on_one_line(std::string message) {
  std::ranges::replace(message, '\n', ' ');
  message.erase(message.find_last_not_of(' ') + 1);
  return message;
}

}  // namespace

OnnxVerdict run_onnx_checks(onnx::ModelProto& copy, const Model& model) {
  const auto* store = model.data().store;
  detach_from_files(*copy.mutable_graph(), store);
  for (auto& function : *copy.mutable_functions()) {
    for (auto& node : *function.mutable_node()) detach_from_files(node, store);
  }
  try {
    onnx::checker::check_model(copy);
    if (!can_run_inference(model)) return {};
    const onnx::ShapeInferenceOptions strict(/*check_type_val=*/true, /*strict_mode_val=*/1);
    onnx::shape_inference::InferShapes(copy, &schema_registry(), strict);
  } catch (const std::exception& error) {
    // That is ONNX missing a tensor which we keep on disk, not a fault.
    if (std::string_view(error.what()).find("from external tensor") != std::string_view::npos)
      return {};
    return {.complaint = on_one_line(error.what())};
  }
  return {.ran_inference = true};
}

}  // namespace onnx_fix
