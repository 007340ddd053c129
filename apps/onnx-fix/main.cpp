#include <fmt/format.h>

#include <exception>

#include "apps/onnx-fix/command_line.h"
#include "apps/onnx-fix/commands.h"
#include "apps/onnx-fix/console.h"
#include "lib/platform/environment.h"
#include "lib/platform/error.h"
#include "lib/run/ort_server.h"

namespace onnx_fix::cli {
namespace {

ExitCode run_command(const Options& options) {
  set_up_log(options);
  if (!options.config.empty()) log_debug("read " + options.config);
  switch (options.command) {
    case Command::check:
      return check_command(options);
    case Command::compare:
      return compare_command(options);
    case Command::rule:
      return rule_command(options);
    case Command::completions:
      return completions_command(options);
    case Command::repair:
      break;
  }
  return repair_command(options);
}

ExitCode run_program(int argc, const char* const* argv) {
  platform::prepare_standard_streams();
  if (argc == 3 && argv[1] == verify::ort_server_word) {
    verify::serve_onnxruntime(argv[2]);
    return ExitCode::success;
  }
  try {
    const auto options = parse_command_line(argc, argv);
    // Where models are the result, the status is theirs, whatever becomes of the report.
    const bool writes_models = options && options->command == Command::repair && !options->diff;
    if (writes_models) platform::survive_broken_pipes();
    const ExitCode code = options ? run_command(*options) : ExitCode::success;
    if (printed_all()) return code;
    if (writes_models) {
      log_warning("the report could not be written to standard output; the models are unaffected.");
      return code;
    }
    log_error("the report could not be written to standard output.");
  } catch (const Error& error) {
    log_error(error.what());
  } catch (const std::exception& error) {
    log_error(fmt::format("internal fault: {}", error.what()));
  }
  return ExitCode::failure;
}

}  // namespace
}  // namespace onnx_fix::cli

int main(int argc, char** argv) { return static_cast<int>(onnx_fix::cli::run_program(argc, argv)); }
