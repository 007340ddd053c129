#include "apps/onnx-fix/batch.h"
#include "apps/onnx-fix/commands.h"
#include "lib/platform/error.h"

namespace onnx_fix::cli {

ExitCode check_command(const Options& options) {
  if (options.arguments.empty()) {
    throw Error("no model was given. Name files or folders, as in `onnx-fix check .`");
  }
  return run_batch(options, report::Mode::check);
}

}  // namespace onnx_fix::cli
