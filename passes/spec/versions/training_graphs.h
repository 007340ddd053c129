#pragma once

#include <optional>
#include <string>

#include "lib/graph/model.h"

namespace onnx_fix::passes::versions {

/// Why the graphs of `training_info`, which stay as they are, would not be right at that opset.
std::optional<std::string> training_obstacle(const Model& model, int target);

}  // namespace onnx_fix::passes::versions
