#pragma once

#include <set>
#include <string>
#include <vector>

#include "lib/verify/trial.h"

namespace onnx_fix::verify {

struct Agreement {
  /// What can be said for each output, in a line that starts with its name.
  std::vector<std::string> details;
  /// The values that changed although no repair should have changed them.
  std::vector<std::string> faults;
};

/// Compares the tested model with the original, if there is one. Call it only once the expected
/// values have matched. Throws Error if the original is needed and did not finish.
Agreement judge_agreement(const RunnableModel& tested, const Trial& trial,
                          const std::set<std::string>& corrected_values,
                          const VerifySettings& settings);

}  // namespace onnx_fix::verify
