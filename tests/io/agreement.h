#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace onnx_fix::testing {

struct Agreement {
  /// Empty if our loader and protobuf's parser agree.
  std::string difference;
  bool parsed = false;
  std::size_t placeholders = 0;
};

/// Loads the bytes both ways. Both must refuse them, or else each tensor that was set aside must
/// stream protobuf's elements, and saving must give back protobuf's model.
Agreement compare_with_protobuf(std::string_view bytes, std::uint64_t large_tensor_bytes);

}  // namespace onnx_fix::testing
