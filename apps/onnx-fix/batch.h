#pragma once

#include "apps/onnx-fix/exit_code.h"
#include "apps/onnx-fix/options.h"
#include "lib/report/report.h"

namespace onnx_fix::cli {

/// Processes the models that the arguments name, be it one or many, and prints the report.
ExitCode run_batch(const Options& options, report::Mode mode);

}  // namespace onnx_fix::cli
