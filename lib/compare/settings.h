#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "lib/compare/difference.h"
#include "lib/inputs/input_shapes.h"
#include "lib/run/runtime.h"

namespace onnx_fix::verify {

struct VerifySettings {
  Runtime onnxruntime;
  /// The runtime that the model is meant for, if that is another and it has a runner.
  std::optional<Runtime> target;
  /// The title of a target that has none.
  std::string target_without_runner;
  /// Empty to generate inputs.
  std::string test_data;
  InputShapes input_shapes;
  Tolerance tolerance;
  /// For each model that is run.
  double seconds = 300;
  /// Is told what a long step is doing. May be empty.
  std::function<void(std::string_view)> progress;
  /// Whether a verdict holds what would keep the model from a defect of the target's runtime.
  bool learns = false;
  bool makes_reproducer = false;
  /// Whether two files are compared layer by layer even if they agree.
  bool lists_layers = false;

  void show_progress(std::string_view text) const {
    if (progress) progress(text);
  }
};

}  // namespace onnx_fix::verify
