#pragma once

#include <onnx/onnx_pb.h>

// Walks over a copy of a model, which has no index and is edited only to be run.

namespace onnx_fix::verify {

/// Calls `visit` with each subgraph inside `body`, and then with `body`.
template <class Body, class Visit>
void for_each_nested_body(Body& body, const Visit& visit) {
  for (onnx::NodeProto& node : *body.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) for_each_nested_body(*attribute.mutable_g(), visit);
    }
  }
  visit(body);
}

/// Calls `visit` with every GraphProto and FunctionProto.
template <class Visit>
void for_each_body(onnx::ModelProto& model, const Visit& visit) {
  for_each_nested_body(*model.mutable_graph(), visit);
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    for_each_nested_body(function, visit);
  }
}

template <class Visit>
void for_each_node_proto(onnx::ModelProto& model, const Visit& visit) {
  for_each_body(model, [&](auto& body) {
    for (onnx::NodeProto& node : *body.mutable_node()) visit(node);
  });
}

/// The initializers, and the tensors in attributes.
template <class Visit>
void for_each_tensor_proto(onnx::ModelProto& model, const Visit& visit) {
  for_each_body(model, [&](auto& body) {
    if constexpr (requires { body.initializer(); }) {
      for (onnx::TensorProto& tensor : *body.mutable_initializer()) visit(tensor);
    }
  });
  for_each_node_proto(model, [&](onnx::NodeProto& node) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) visit(*attribute.mutable_t());
    }
  });
}

}  // namespace onnx_fix::verify
