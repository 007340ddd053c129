#include "lib/data/interface.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <set>

namespace onnx_fix::verify {
namespace {

Port port_of(const onnx::ValueInfoProto& value) {
  Port port{.name = value.name()};
  const onnx::TypeProto* type = &value.type();
  port.is_optional = type->has_optional_type();
  if (port.is_optional) type = &type->optional_type().elem_type();
  port.is_sequence = type->has_sequence_type();
  if (port.is_sequence) type = &type->sequence_type().elem_type();
  if (!type->has_tensor_type()) {
    const bool is_declared = type->value_case() != onnx::TypeProto::VALUE_NOT_SET;
    port.element.kind = is_declared ? Type::Kind::other : Type::Kind::unknown;
    return port;
  }
  port.element.kind = Type::Kind::tensor;
  port.element.dtype = dtype_from_onnx(type->tensor_type().elem_type());
  if (!type->tensor_type().has_shape()) return port;
  Shape& shape = port.element.shape.emplace();
  for (const auto& dim : type->tensor_type().shape().dim()) {
    // Some exporters write -1 for a dynamic size.
    const bool is_static = dim.has_dim_value() && dim.dim_value() >= 0;
    shape.push_back(is_static ? Dim{.size = dim.dim_value()} : Dim{.symbol = dim.dim_param()});
  }
  return port;
}

}  // namespace

Interface interface_of(const onnx::ModelProto& model) {
  std::set<std::string_view> stored;
  for (const auto& tensor : model.graph().initializer()) stored.insert(tensor.name());
  for (const auto& sparse : model.graph().sparse_initializer()) {
    stored.insert(sparse.values().name());
  }
  Interface interface;
  for (const auto& input : model.graph().input()) {
    auto& ports = stored.contains(input.name()) ? interface.defaulted_inputs : interface.inputs;
    ports.push_back(port_of(input));
  }
  for (const auto& output : model.graph().output()) interface.outputs.push_back(port_of(output));
  for (const auto& node : model.graph().node()) {
    interface.inner_values.insert(node.output().begin(), node.output().end());
  }
  interface.inner_values.erase("");
  for (const Port& output : interface.outputs) interface.inner_values.erase(output.name);
  return interface;
}

const Port* find_port(const std::vector<Port>& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found == ports.end() ? nullptr : &*found;
}

const Port* find_input(const Interface& interface, const std::string& name) {
  const Port* port = find_port(interface.inputs, name);
  return port != nullptr ? port : find_port(interface.defaulted_inputs, name);
}

std::string port_names(const std::vector<Port>& ports) {
  std::string names;
  for (const Port& port : ports) names += (names.empty() ? "" : ", ") + port.name;
  return names.empty() ? "none" : names;
}

}  // namespace onnx_fix::verify
