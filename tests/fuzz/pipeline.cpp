// Mutated models through loading, every rule, the validator and saving. A refusal is fine; a crash,
// an internal error, an output that does not load, or a sound one that changes again, is not.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "lib/graph/infer/infer.h"
#include "lib/graph/model.h"
#include "lib/io/model_file.h"
#include "lib/platform/error.h"
#include "lib/rewrite/pass_manager.h"
#include "passes/rules.h"
#include "passes/targets/profiles.h"

namespace {

using namespace onnx_fix;

/// The flags follow from the input's size, so that any model is a seed and meets all of them.
Settings settings_for(std::size_t size) {
  static const auto targets = [] {
    std::vector<std::shared_ptr<const Profile>> all;
    for (const auto name : passes::built_in_targets()) all.push_back(passes::load_target(name));
    return all;
  }();
  Settings settings{.target = targets.at(size % targets.size()), .record_changes = size % 5 == 0};
  if (size % 2 == 0) settings.unsafe_fixes = {"*"};
  if (size % 7 == 0) settings.select = {"*"};
  if (size % 11 == 0) settings.opset = 13 + static_cast<int>(size / 11 % 11);
  if (size % 13 == 0) settings.assumptions = {{.glob = "*", .reduce = "mean"}};
  return settings;
}

RunResult repair_file(const std::string& path, const std::string& output,
                      const Settings& settings) {
  // Tensors of a few elements count as large, so that rules also meet placeholders.
  io::ModelFile file(path, {.large_tensor_bytes = 64});
  Model model(file.proto(), &file);
  infer::load(model);
  RunResult result = run_passes(model, passes::pipeline(), settings);
  if (result.changed && !output.empty()) file.save(output, result.changed);
  return result;
}

bool has_error_left(const RunResult& result) {
  return std::ranges::any_of(result.findings, [](const Finding& finding) {
    return !finding.fixed && finding.severity == Severity::error;
  });
}

struct ScratchFolder {
  std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("onnx-fix-fuzz-{}", getpid());
  ScratchFolder() { create_directory(path); }
  ~ScratchFolder() { remove_all(path); }
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const ScratchFolder scratch;
  const std::string input = scratch.path / "in.onnx";
  const std::string output = scratch.path / "out.onnx";
  // Some file systems flush a file that is written over.
  for (const std::string& path : {input, output}) std::filesystem::remove(path);
  std::ofstream(input, std::ios::binary)
      .write(reinterpret_cast<const char*>(data), static_cast<std::streamsize>(size));
  const Settings settings = settings_for(size);
  RunResult first;
  try {
    first = repair_file(input, output, settings);
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return 0;
  }
  if (first.changed && repair_file(output, {}, settings).changed && !has_error_left(first)) {
    throw InternalError("a second run changes the model");
  }
  return 0;
}
