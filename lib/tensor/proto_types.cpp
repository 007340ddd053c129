#include "lib/tensor/proto.h"

namespace onnx_fix {
namespace {

// Exporters also write an unknown size as -1 or "?".
Dim to_dim(const onnx::TensorShapeProto::Dimension& dim) {
  if (dim.has_dim_value() && dim.dim_value() >= 0) return {.size = dim.dim_value()};
  return {.symbol = dim.dim_param() == "?" ? "" : dim.dim_param()};
}

}  // namespace

Type to_type(const onnx::TypeProto& proto) {
  if (proto.value_case() == onnx::TypeProto::VALUE_NOT_SET) return {};
  if (!proto.has_tensor_type()) return {.kind = Type::Kind::other};
  Type type{.kind = Type::Kind::tensor, .dtype = dtype_from_onnx(proto.tensor_type().elem_type())};
  if (proto.tensor_type().has_shape()) {
    type.shape.emplace();
    for (const auto& dim : proto.tensor_type().shape().dim()) type.shape->push_back(to_dim(dim));
  }
  return type;
}

void write_shape(const Shape& shape, onnx::TensorShapeProto& proto) {
  proto.clear_dim();
  for (const Dim& dim : shape) {
    auto* written = proto.add_dim();
    if (dim.size) {
      written->set_dim_value(*dim.size);
    } else if (!dim.symbol.empty()) {
      written->set_dim_param(dim.symbol);
    }
  }
}

onnx::TypeProto to_proto(const Type& type) {
  onnx::TypeProto proto;
  if (type.kind != Type::Kind::tensor) return proto;
  proto.mutable_tensor_type()->set_elem_type(static_cast<int>(type.dtype));
  if (type.shape) write_shape(*type.shape, *proto.mutable_tensor_type()->mutable_shape());
  return proto;
}

}  // namespace onnx_fix
