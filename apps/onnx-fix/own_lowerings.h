#pragma once

#include "apps/onnx-fix/attempt.h"

namespace onnx_fix::cli {

/// Compares the repair with the one that is made without the profile's own lowerings, which keeps
/// their test apart from the other repairs. Throws Error if they differ.
void test_own_lowerings(const Job& job, const Options& options, StepTimer& timer,
                        std::vector<std::string>& notices);

}  // namespace onnx_fix::cli
