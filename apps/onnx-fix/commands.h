#pragma once

#include "apps/onnx-fix/exit_code.h"
#include "apps/onnx-fix/options.h"

// Each throws Error for a fault in its usage.

namespace onnx_fix::cli {

ExitCode repair_command(Options options);
ExitCode check_command(Options options);
ExitCode compare_command(Options options);
ExitCode rule_command(const Options& options);
ExitCode completions_command(const Options& options);

}  // namespace onnx_fix::cli
