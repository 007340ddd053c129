#include <algorithm>
#include <unordered_map>

#include "lib/graph/protos.h"
#include "lib/graph/soundness.h"
#include "lib/tensor/proto.h"
#include "lib/validate/checks.h"
#include "lib/validate/model_checker.h"
#include "lib/validate/sliced_inference.h"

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

// Inference writes into subgraphs, and external tensors are detached. The rest is only read.
bool is_only_read(const onnx::TensorProto& tensor) {
  return tensor.data_location() != onnx::TensorProto::EXTERNAL;
}

bool is_only_read(const onnx::NodeProto& node) {
  return std::ranges::all_of(node.attribute(), [](const onnx::AttributeProto& attribute) {
    return is_only_read(attribute.t()) && !attribute.has_g() && !attribute.has_sparse_tensor() &&
           attribute.tensors().empty() && attribute.graphs().empty() &&
           attribute.sparse_tensors().empty();
  });
}

/// `to` must be on an arena, so that it never frees what it borrows.
template <class Message>
void borrow_or_copy(google::protobuf::RepeatedPtrField<Message>& from,
                    google::protobuf::RepeatedPtrField<Message>& to, const TensorStore* store) {
  to.Reserve(from.size());
  for (Message& message : from) {
    if (is_only_read(message)) {
      to.UnsafeArenaAddAllocated(&message);
    } else {
      detach_from_files(*to.Add() = message, store);
    }
  }
}

// Some exporters write an unknown size as -1. Runtimes read it so, and ONNX takes it for a size.
void forget_negative_sizes(google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& values) {
  for (auto& value : values) {
    if (!value.type().tensor_type().has_shape()) continue;
    for (auto& dim : *value.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
      if (dim.dim_value() < 0) dim.clear_dim_value();
    }
  }
}

/// A graph that the checks are free to alter. A full copy would double the memory of a large one.
void copy_for_checks(onnx::GraphProto& from, onnx::GraphProto& to, const TensorStore* store) {
  to.set_name(from.name());
  forget_negative_sizes(*to.mutable_input() = from.input());
  forget_negative_sizes(*to.mutable_output() = from.output());
  forget_negative_sizes(*to.mutable_value_info() = from.value_info());
  *to.mutable_sparse_initializer() = from.sparse_initializer();
  detach_from_files(to, store);
  borrow_or_copy(*from.mutable_initializer(), *to.mutable_initializer(), store);
  borrow_or_copy(*from.mutable_node(), *to.mutable_node(), store);
}

// ONNX's inference expands every call, and crashes on some untyped inputs. Our own pass over the
// nodes has covered those models.
bool can_run_inference(const Model& model) {
  constexpr double max_expanded_nodes = 2e6;
  constexpr int max_call_depth = 64;
  std::unordered_map<const GraphData*, double> calls{{model.main_graph().data(), 1}};
  double expanded = 0;
  const auto graphs = model.graphs();
  for (int depth = 0; proto_of(model).functions_size() > 0 && !calls.empty(); ++depth) {
    std::unordered_map<const GraphData*, double> next;
    for (const Graph graph : graphs) {
      const auto found = calls.find(graph.root().data());
      if (found == calls.end()) continue;
      const Nodes nodes = graph.nodes();
      if (depth > 0) expanded += found->second * static_cast<double>(nodes.size());
      for (const Node node : nodes) {
        if (node.callee()) next[node.callee().data()] += found->second;
      }
    }
    if (depth > max_call_depth || expanded > max_expanded_nodes) return false;
    calls = std::move(next);
  }
  return !has_untyped_operand(model);
}

std::string on_one_line(std::string message) {
  std::ranges::replace(message, '\n', ' ');
  message.erase(message.find_last_not_of(' ') + 1);
  return message;
}

}  // namespace

OnnxVerdict run_onnx_checks(onnx::ModelProto& proto, const Model& model) {
  // ONNX's checker would stop at an operator that the target itself defines.
  if (has_runtime_operators(model)) return {};
  const auto* store = store_of(model);
  google::protobuf::Arena arena;
  auto& copy = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena, header_of(proto));
  copy_for_checks(*proto.mutable_graph(), *copy.mutable_graph(), store);
  *copy.mutable_functions() = proto.functions();
  for (auto& function : *copy.mutable_functions()) {
    for (auto& node : *function.mutable_node()) detach_from_files(node, store);
  }
  try {
    run_checker(copy);
    if (!can_run_inference(model)) return {};
    infer_in_slices(copy);
  } catch (const std::exception& error) {
    // ONNX could not read a tensor that we keep on disk, which is no fault of the model.
    if (std::string_view(error.what()).find("from external tensor") != std::string_view::npos)
      return {};
    return {.error = on_one_line(error.what())};
  }
  return {.ran_inference = true};
}

}  // namespace onnx_fix
