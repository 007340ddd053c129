#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/report/report.h"
#include "lib/verify/trial.h"

namespace onnx_fix::verify {

/// What the target's own runtime made of a model.
struct TargetRun {
  /// Where it fails, or departs from the expected values or from ONNX Runtime.
  std::vector<Finding> findings;
  /// One for each set of the trial; nothing for a set that was not tried.
  std::vector<std::optional<report::Verification::Run::Outcome>> outcomes;
  /// What ran and what was compared, if there is no error among the findings.
  std::vector<std::string> details;
  bool ran_any = false;
};

/// Why the model cannot be run in the target's runtime, as a clause. Empty if it can.
std::string obstacle_to_target_run(const Interface& interface, const TargetRuntime& target);

/// Runs the model in the target's runtime, on the sets of the trial that ONNX Runtime ran, or on
/// all of them if it ran none. Throws Error if that does not finish in time.
TargetRun run_in_target(const RunnableModel& tested, const std::string& path, const Trial& trial,
                        const VerifySettings& settings);

}  // namespace onnx_fix::verify
