#include "lib/graph/storage.h"

#include <algorithm>

#include "lib/graph/detail/constants.h"

namespace onnx_fix {

bool is_in_data_file(Value value) {
  const auto* tensor = value ? stored_tensor(*value.data()) : nullptr;
  if (tensor == nullptr || tensor->data_location() != onnx::TensorProto::EXTERNAL) return false;
  // The loader gives a large inline tensor a location that starts with '#'.
  return std::ranges::any_of(tensor->external_data(), [](const auto& entry) {
    return entry.key() == "location" && !entry.value().starts_with('#');
  });
}

}  // namespace onnx_fix
