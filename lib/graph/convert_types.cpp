#include "lib/graph/convert.h"

namespace onnx_fix {
namespace {

// Exporters also write an unknown size as -1 or "?".
Dim to_dim(const onnx::TensorShapeProto::Dimension& dim) {
  if (dim.has_dim_value() && dim.dim_value() >= 0) return {.size = dim.dim_value()};
  return {.symbol = dim.dim_param() == "?" ? "" : dim.dim_param()};
}

template <class Plain>
void append_bytes(std::string& key, Plain plain) {
  key.append(reinterpret_cast<const char*>(&plain), sizeof plain);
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

const TypeEntry* intern_type(ModelData& model, const Type& type) {
  if (type.kind != Type::Kind::tensor || type.dtype == DType::unknown) return nullptr;
  std::string key{type.shape ? 'r' : 'u', static_cast<char>(type.dtype)};
  if (type.shape) {
    for (const Dim& dim : *type.shape) {
      append_bytes(key, dim.size.value_or(-1 - std::ssize(dim.symbol)));
      key += dim.symbol;
    }
  }
  const auto [entry, is_new] = model.types.try_emplace(std::move(key));
  if (is_new) entry->second = {to_proto(type), type};
  return &entry->second;
}

const TypeEntry* intern_type(ModelData& model, const onnx::TypeProto& proto) {
  const Type type = to_type(proto);
  if (type.kind != Type::Kind::other) return intern_type(model, type);
  return &model.types.try_emplace('o' + proto.SerializeAsString(), TypeEntry{proto, type})
              .first->second;
}

const TypeEntry* stored_type(ModelData& model, const onnx::TensorProto& tensor) {
  Shape shape;
  shape.reserve(static_cast<std::size_t>(tensor.dims_size()));
  for (const auto size : tensor.dims()) shape.push_back(size >= 0 ? Dim{.size = size} : Dim{});
  return intern_type(
      model, Type{Type::Kind::tensor, dtype_from_onnx(tensor.data_type()), std::move(shape)});
}

}  // namespace onnx_fix
