#pragma once

#include <stdexcept>
#include <string>

namespace onnx_fix {

/// Why a lowering, or a step to another opset, does not apply to a node.
struct Obstacle : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Throws an Obstacle unless the condition holds.
inline void require(bool condition, const std::string& otherwise) {
  if (!condition) throw Obstacle(otherwise);
}

}  // namespace onnx_fix
