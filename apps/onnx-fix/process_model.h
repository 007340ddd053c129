#pragma once

#include "apps/onnx-fix/jobs.h"
#include "apps/onnx-fix/options.h"
#include "lib/report/report.h"

namespace onnx_fix::cli {

/// Loads a model and runs the rules; if the job has an output, verifies and writes the result.
/// A failure is in the report. `check` and a repair agree because both come through here.
report::FileReport process_model(const Job& job, const Options& options);

/// Fills in the runtime of the verification settings, if one is asked for. Throws Error.
void find_runtime_if_needed(Options& options);

}  // namespace onnx_fix::cli
