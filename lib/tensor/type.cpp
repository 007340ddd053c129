#include "lib/tensor/type.h"

#include <algorithm>

namespace onnx_fix {

bool same_dim(const Dim& a, const Dim& b) { return (a.size || !a.symbol.empty()) && a == b; }

bool contradicts(const Type& a, const Type& b) {
  if (a.kind == Type::Kind::unknown || b.kind == Type::Kind::unknown) return false;
  if (a.kind != b.kind) return true;
  if (a.dtype != DType::unknown && b.dtype != DType::unknown && a.dtype != b.dtype) return true;
  if (!a.shape || !b.shape) return false;
  return !std::ranges::equal(*a.shape, *b.shape, [](const Dim& x, const Dim& y) {
    return !x.size || !y.size || x.size == y.size;
  });
}

std::string format_as(const Type& type) {
  if (type.kind == Type::Kind::other) return "a sequence, map or optional";
  std::string text(format_as(type.dtype));
  if (!type.shape) return text;
  text += '[';
  for (const Dim& dim : *type.shape) {
    if (&dim != &type.shape->front()) text += ", ";
    if (dim.size) {
      text += std::to_string(*dim.size);
    } else {
      text += dim.symbol.empty() ? "?" : dim.symbol;
    }
  }
  return text + ']';
}

}  // namespace onnx_fix
