#pragma once

#include <string>

#include "lib/compare/trial.h"
#include "lib/compare/verdicts/verdict.h"

namespace onnx_fix::verify {

/// Why the model cannot be run in a built-in runner, as a clause. Empty if it can.
std::string obstacle_to_target_run(const Interface& interface, Runner& target);

/// Runs the model in the target's runtime, on the sets of the trial that ONNX Runtime ran, or on
/// all of them if it ran none. The verdict has a run for each set, and no status. Throws Error if
/// the runtime does not finish in time.
Verdict judge_in_target(const Trial& trial, Runner& target, const VerifySettings& settings);

}  // namespace onnx_fix::verify
