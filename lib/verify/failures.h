#pragma once

#include <vector>

#include "lib/rewrite/finding.h"
#include "lib/verify/trial.h"

namespace onnx_fix::verify {

/// The findings for a tested model that did not load, or failed on some sets. Throws Error if it
/// ran on none, and the generated integers may be to blame.
std::vector<Finding> find_failures(const RunnableModel& tested, const Trial& trial);

/// Where rounding to float16 makes an output NaN or infinite that is finite without it.
std::vector<Finding> find_overflow(const RunnableModel& tested, const Trial& trial);

/// "generated inputs (x float32[3, 5]; x float32[1, 1])", or the name of the test data.
std::string describe_sets(const Trial& trial, const std::vector<std::size_t>& sets);

}  // namespace onnx_fix::verify
