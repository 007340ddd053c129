// The repair command, for a browser: in one process, and with the nodes of each change in the JSON.

#include <exception>

#include "apps/onnx-fix/command_line.h"
#include "apps/onnx-fix/commands.h"
#include "apps/onnx-fix/console.h"
#include "lib/platform/environment.h"
#include "lib/platform/error.h"

namespace onnx_fix::cli {
namespace {

ExitCode repair_in_browser(int argc, const char* const* argv) {
  platform::set_environment_variable("ONNX_FIX_NO_FORK", "1");
  try {
    auto options = parse_command_line(argc, argv);
    if (!options || options->command != Command::repair)
      throw Error("this page only repairs. For the rest, use the command.");
    if (options->verify || !options->verification.test_data.empty())
      throw Error("this page cannot run a model. For that, use the command.");
    options->settings.record_changes = true;
    set_up_log(*options);
    return repair_command(*options);
  } catch (const std::exception& error) {
    log_error(error.what());
    return ExitCode::failure;
  }
}

}  // namespace
}  // namespace onnx_fix::cli

int main(int argc, char** argv) {
  return static_cast<int>(onnx_fix::cli::repair_in_browser(argc, argv));
}
