// The table of interned types.

#include "lib/graph/detail/data.h"

namespace onnx_fix {
namespace {

template <class Plain>
void append_bytes(std::string& key, Plain plain) {
  key.append(reinterpret_cast<const char*>(&plain), sizeof plain);
}

}  // namespace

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
