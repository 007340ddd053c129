#pragma once

#include "lib/compare/trial.h"
#include "lib/compare/verdicts/verdict.h"

namespace onnx_fix::verify {

/// Throws Error unless the reference takes every input that the tested model needs.
void require_same_inputs(const OpenModel& reference, const OpenModel& tested);

/// The verdict of `onnx-fix compare`, for which the trial's original is the reference. Throws Error
/// if nothing could be compared.
Verdict judge_two_files(const Trial& trial, const VerifySettings& settings);

}  // namespace onnx_fix::verify
