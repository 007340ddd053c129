#pragma once

#include "lib/verify/trial.h"
#include "lib/verify/verify.h"

namespace onnx_fix::verify {

/// For each batch size that is static in `original` and dynamic in `tested`, runs a batch and then
/// its items one by one, and adds to the verdict whether they give the same rows.
void judge_batch_rows(const RunnableModel& tested, const Interface& original, const Trial& trial,
                      Tolerance tolerance, Verdict& verdict);

}  // namespace onnx_fix::verify
