#pragma once

#include <set>
#include <string>
#include <vector>

#include "lib/report/report.h"
#include "lib/verify/settings.h"

namespace onnx_fix::verify {

struct Verdict {
  /// It has failed if a finding is an error, or if a repair changed what it should not have.
  report::Verification verification;
  std::vector<Finding> findings;
};

struct Repair {
  std::string original_path;
  std::string repaired_path;
  bool changed = false;
  /// The values of the main graph, outputs included, that are meant to differ from the original's.
  std::set<std::string> corrected_values;
};

// Both run the model in ONNX Runtime, and then in the target's runtime if that is installed.

/// Runs a model as it is.
Verdict verify_model(const std::string& path, const VerifySettings& settings);
/// Runs the repaired model, and the original beside it.
Verdict verify_repair(const Repair& repair, const VerifySettings& settings);

}  // namespace onnx_fix::verify
