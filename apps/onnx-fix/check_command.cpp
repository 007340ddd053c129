#include "apps/onnx-fix/batch.h"
#include "apps/onnx-fix/commands.h"
#include "apps/onnx-fix/process_model.h"
#include "lib/platform/error.h"

namespace onnx_fix::cli {

ExitCode check_command(Options options) {
  if (options.arguments.empty()) {
    throw Error("no model was given. Name files or folders, as in `onnx-fix check .`");
  }
  find_runtime_if_needed(options);
  return run_batch(options, report::Mode::check);
}

}  // namespace onnx_fix::cli
