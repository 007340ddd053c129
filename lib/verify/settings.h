#pragma once

#include <map>
#include <optional>
#include <string>

#include "lib/verify/compare.h"
#include "lib/verify/runtime.h"

namespace onnx_fix::verify {

/// By the input's name.
using InputShapes = std::map<std::string, Ints>;

struct VerifySettings {
  Runtime runtime;
  /// Nothing if the model is meant for ONNX Runtime.
  std::optional<TargetRuntime> target;
  /// Empty to generate inputs.
  std::string test_data;
  InputShapes input_shapes;
  Tolerance tolerance;
  /// For each model that is run.
  double seconds = 300;
};

}  // namespace onnx_fix::verify
