#include <fmt/format.h>
#include <fmt/ranges.h>

#include "apps/onnx-fix/batch.h"
#include "apps/onnx-fix/commands.h"
#include "apps/onnx-fix/process_model.h"
#include "lib/platform/error.h"

namespace onnx_fix::cli {
namespace {

/// Says what was probably meant.
std::string no_destination_message(const std::vector<std::string>& arguments) {
  if (arguments.size() == 2) {
    return fmt::format(
        "no destination was given. To repair the first into the second: onnx-fix {} -o {}. To "
        "repair both, add --output-dir DIR or --in-place.",
        arguments[0], arguments[1]);
  }
  return "no destination was given. Add -o OUT, --output-dir DIR or --in-place. To write nothing, "
         "use --diff or `onnx-fix check`.";
}

}  // namespace

ExitCode repair_command(Options options) {
  if (options.arguments.empty()) {
    throw Error("no model was given. Try `onnx-fix MODEL -o OUT`, or `onnx-fix --help`.");
  }
  std::vector<std::string_view> destinations;
  if (!options.output.empty()) destinations.emplace_back("-o");
  if (!options.output_dir.empty()) destinations.emplace_back("--output-dir");
  if (options.in_place) destinations.emplace_back("--in-place");
  if (options.diff) destinations.emplace_back("--diff");
  if (destinations.empty()) throw Error(no_destination_message(options.arguments));
  if (destinations.size() > 1) {
    throw Error(fmt::format("{} exclude each other. Give one.", fmt::join(destinations, " and ")));
  }
  options.verify = options.verify && !options.diff;
  find_runtime_if_needed(options);
  return run_batch(options, options.diff ? report::Mode::diff : report::Mode::repair);
}

}  // namespace onnx_fix::cli
