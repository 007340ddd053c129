#pragma once

#include "lib/compare/trial.h"
#include "lib/compare/verdicts/verdict.h"

namespace onnx_fix::verify {

/// What a model must meet to match test data.
Criteria criteria_for_test_data(const Model& model, Tolerance tolerance);

/// Adds a run for each set, and a finding for each node that is the first to differ from the
/// expected values of some set.
void judge_expectations(const Trial& trial, Tolerance tolerance, Verdict& verdict);

}  // namespace onnx_fix::verify
