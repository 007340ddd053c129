#pragma once

namespace onnx_fix {

class Model;

/// What a model gave the rules to work on. The report says from this what was not checked.
struct ModelFacts {
  /// False if the rules did not run, as for a file that is newer than this build.
  bool is_understood = false;
  bool is_from_pytorch = false;
  bool has_recorded_calls = false;
  bool has_dynamic_inputs = false;

  [[nodiscard]] bool has_lost_calls() const { return is_from_pytorch && !has_recorded_calls; }
};

ModelFacts facts_of(const Model& model);

}  // namespace onnx_fix
