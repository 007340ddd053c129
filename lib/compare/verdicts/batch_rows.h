#pragma once

#include "lib/compare/trial.h"
#include "lib/compare/verdicts/verdict.h"

namespace onnx_fix::verify {

/// For each batch size that is static in the original and dynamic in the tested model, runs a batch
/// and then its items one by one, and adds to the verdict whether they give the same rows.
void judge_batch_rows(const Trial& trial, Tolerance tolerance, Verdict& verdict);

}  // namespace onnx_fix::verify
