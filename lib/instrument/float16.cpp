#include "lib/instrument/float16.h"

#include <onnx/onnx_pb.h>

#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "lib/instrument/proto_walk.h"
#include "lib/tensor/floats.h"

namespace onnx_fix::verify {
namespace {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

void add_identity(NodeProtos& nodes, const std::string& input, const std::string& output) {
  onnx::NodeProto& identity = *nodes.Add();
  identity.set_op_type("Identity");
  identity.add_input(input);
  identity.add_output(output);
}

void widen_type(onnx::TypeProto& type) {
  if (type.has_sequence_type()) widen_type(*type.mutable_sequence_type()->mutable_elem_type());
  if (type.has_optional_type()) widen_type(*type.mutable_optional_type()->mutable_elem_type());
  if (type.tensor_type().elem_type() == onnx::TensorProto::FLOAT16) {
    type.mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
  }
}

void widen_types(google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& values) {
  for (onnx::ValueInfoProto& value : values) {
    if (value.has_type()) widen_type(*value.mutable_type());
  }
}

void widen_tensor(onnx::TensorProto& tensor) {
  if (tensor.data_type() != onnx::TensorProto::FLOAT16) return;
  tensor.set_data_type(onnx::TensorProto::FLOAT);
  if (tensor.has_raw_data()) tensor.set_raw_data(widen_float16_bytes(tensor.raw_data()));
  for (const std::int32_t bits : tensor.int32_data()) {
    const double number = decode_float(static_cast<std::uint16_t>(bits), DType::float16);
    tensor.add_float_data(static_cast<float>(number));
  }
  tensor.clear_int32_data();
}

bool names_a_type(const onnx::AttributeProto& attribute) {
  const std::string& name = attribute.name();
  return name == "to" || name == "stash_type" || name.ends_with("dtype") ||
         name.ends_with("datatype") || name.ends_with("precision");
}

}  // namespace

std::set<std::string> float16_values(const Model& model) {
  std::set<std::string> names;
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) {
      // Operators that need a constant operand must still see one.
      if (node.is("Constant")) continue;
      for (const Value output : node.outputs()) {
        if (output && output.dtype() == DType::float16) names.emplace(output.name());
      }
    }
  }
  return names;
}

// Identity has a float16 kernel. It takes two, since the runtime also moves a lone float16 node
// between float32 neighbours to float32.
void force_rounding(onnx::ModelProto& model, const std::set<std::string>& values) {
  for_each_body(model, [&](auto& body) {
    NodeProtos nodes;
    for (onnx::NodeProto& old : *body.mutable_node()) {
      onnx::NodeProto& node = *nodes.Add() = std::move(old);
      for (std::string& output : *node.mutable_output()) {
        if (!values.contains(output)) continue;
        const std::string name = std::exchange(output, output + "#computed");
        add_identity(nodes, output, name + "#rounded");
        add_identity(nodes, name + "#rounded", name);
      }
    }
    body.mutable_node()->Swap(&nodes);
  });
}

void widen_float16(onnx::ModelProto& model) {
  for_each_body(model, [](auto& body) {
    widen_types(*body.mutable_value_info());
    if constexpr (requires { body.initializer(); }) {
      widen_types(*body.mutable_input());
      widen_types(*body.mutable_output());
    }
  });
  for_each_tensor_proto(model, widen_tensor);
  for_each_node_proto(model, [](onnx::NodeProto& node) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.i() == onnx::TensorProto::FLOAT16 && names_a_type(attribute)) {
        attribute.set_i(onnx::TensorProto::FLOAT);
      }
    }
  });
}

std::string widen_float16_bytes(std::string_view bytes) {
  static const std::vector<float> numbers = [] {
    std::vector<float> all(std::size_t{1} << 16U);
    for (std::size_t bits = 0; bits < all.size(); ++bits) {
      all[bits] = static_cast<float>(decode_float(bits, DType::float16));
    }
    return all;
  }();
  const std::size_t count = bytes.size() / sizeof(std::uint16_t);
  std::string wide(count * sizeof(float), '\0');
  for (std::size_t i = 0; i < count; ++i) {
    std::uint16_t bits = 0;
    std::memcpy(&bits, &bytes[i * sizeof bits], sizeof bits);
    std::memcpy(&wide[i * sizeof(float)], &numbers[bits], sizeof(float));
  }
  return wide;
}

}  // namespace onnx_fix::verify
