#include "lib/verify/runtime.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <vector>

#include "lib/platform/child_process.h"
#include "lib/platform/environment.h"
#include "lib/platform/error.h"
#include "lib/platform/python_packages.h"
#include "lib/platform/shared_library.h"
#include "lib/verify/ort_session.h"

namespace onnx_fix::verify {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view ort_stem = "onnxruntime";

std::vector<fs::path> ort_libraries_in(const fs::path& folder) {
  std::vector<fs::path> libraries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (platform::is_library_file(path.filename().string(), ort_stem)) libraries.push_back(path);
  }
  std::ranges::sort(libraries);
  return libraries;
}

std::vector<fs::path> likely_ort_folders() {
  std::vector<fs::path> folders;
  const fs::path own = fs::path(platform::executable_path()).parent_path();
  if (!own.empty()) folders = {own, own.parent_path() / "lib"};
  for (const std::string& packages : platform::python_package_folders()) {
    folders.push_back(fs::path(packages) / "onnxruntime" / "capi");
  }
  return folders;
}

/// Loads the library in a child, so that this process stays small and free of threads.
std::optional<Runtime> try_ort_library(const std::string& library, std::string& failure) {
  platform::ChildProcess child([&](const platform::Channel& parent) {
    platform::discard_output();
    try {
      parent.send("+" + ort_version(library));
    } catch (const std::exception& error) {
      parent.send(std::string("-") + error.what());
    }
  });
  const auto answer = child.channel().receive();
  if (answer && answer->starts_with('+')) return Runtime{library, answer->substr(1)};
  failure = answer ? answer->substr(1) : fmt::format("{}: {}", library, child.finish());
  return std::nullopt;
}

Runtime runtime_from_setting(const std::string& setting, std::string_view origin) {
  std::error_code error;
  fs::path library = fs::absolute(setting, error);
  for (const fs::path& folder : {library, library / "lib", library / "capi"}) {
    if (const auto found = ort_libraries_in(folder); !found.empty()) library = found.front();
  }
  std::string failure = "there is no libonnxruntime in that folder";
  if (!fs::is_directory(library, error)) {
    if (auto runtime = try_ort_library(library.string(), failure)) return *runtime;
  }
  throw Error(fmt::format(
      "--verify cannot use {}, from {}, as ONNX Runtime ({}). Correct the setting, or drop it and "
      "run `pip install onnxruntime`.",
      setting, origin, failure));
}

}  // namespace

Runtime find_runtime(std::string setting) {
  if (!setting.empty()) return runtime_from_setting(setting, "--onnxruntime-library");
  setting = platform::environment_variable("ONNX_FIX_ONNXRUNTIME");
  if (!setting.empty()) return runtime_from_setting(setting, "ONNX_FIX_ONNXRUNTIME");

  std::string failure;
  for (const fs::path& folder : likely_ort_folders()) {
    for (const fs::path& library : ort_libraries_in(folder)) {
      if (auto runtime = try_ort_library(library.string(), failure)) return *runtime;
    }
  }
  for (const std::string& name : platform::library_names(ort_stem)) {
    std::string not_installed;
    if (auto runtime = try_ort_library(name, not_installed)) return *runtime;
  }
  throw Error(fmt::format(
      "--verify needs ONNX Runtime, and found none{}. Run `pip install onnxruntime`, or name "
      "libonnxruntime with --onnxruntime-library FILE.",
      failure.empty() ? "" : fmt::format(" that loads ({})", failure)));
}

}  // namespace onnx_fix::verify
