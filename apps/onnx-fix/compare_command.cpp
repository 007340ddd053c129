#include <fmt/format.h>

#include <algorithm>

#include "apps/onnx-fix/batch.h"
#include "apps/onnx-fix/commands.h"
#include "apps/onnx-fix/process_model.h"
#include "lib/io/model_file.h"
#include "lib/platform/error.h"
#include "lib/platform/folder.h"

namespace onnx_fix::cli {

ExitCode compare_command(Options options) {
  if (options.arguments.size() != 2 ||
      std::ranges::any_of(options.arguments, platform::is_folder)) {
    throw Error("compare takes two files, the reference first: `onnx-fix compare A.onnx B.onnx`.");
  }
  options.reference = options.arguments.front();
  options.arguments.erase(options.arguments.begin());
  try {
    const io::ModelFile reference(options.reference,
                                  {.follow_data_links = options.follow_data_links});
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", options.reference, error.what()));
  }
  find_runtime_if_needed(options);
  return run_batch(options, report::Mode::compare);
}

}  // namespace onnx_fix::cli
