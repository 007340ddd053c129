#pragma once

#include <string>
#include <vector>

#include "lib/report/report.h"
#include "lib/verify/compare.h"
#include "lib/verify/generate.h"
#include "lib/verify/runtime.h"

namespace onnx_fix::verify {

struct VerifySettings {
  Runtime runtime;
  /// Empty to generate inputs.
  std::string test_data;
  InputShapes input_shapes;
  Tolerance tolerance;
  /// For each model that is run.
  double seconds = 300;
};

struct Repair {
  std::string original_path;
  std::string repaired_path;
  bool changed = false;
  /// The outputs that are meant to differ from the original's.
  std::vector<std::string> corrected_outputs;
};

/// Runs both models and judges each output. `repaired` is what `repair.repaired_path` holds.
report::Verification verify_repair(onnx::ModelProto& repaired, const Repair& repair,
                                   const VerifySettings& settings);

}  // namespace onnx_fix::verify
