#pragma once

#include <vector>

#include "apps/onnx-fix/jobs.h"
#include "apps/onnx-fix/options.h"

namespace onnx_fix::cli {

/// Throws Error if two models need different data files under one name in --output-dir, where the
/// faster worker would decide which of them fails.
void refuse_data_collisions(const std::vector<Job>& jobs, const Options& options);

}  // namespace onnx_fix::cli
