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
#include "lib/verify/runtime_api.h"

namespace onnx_fix::verify {
namespace {

namespace fs = std::filesystem;

constexpr RuntimeLibrary onnxruntime_library{.stem = "onnxruntime",
                                             .package_folder = "onnxruntime/capi",
                                             .variable = "ONNX_FIX_ONNXRUNTIME",
                                             .version = ort_version};

std::vector<fs::path> libraries_in(const fs::path& folder, std::string_view stem) {
  std::vector<fs::path> libraries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    // tract's wheel names its library as a Python extension: tract.cpython-311-x86_64-linux-gnu.so.
    const bool is_extension = name.starts_with(fmt::format("{}.", stem)) && name.ends_with(".so");
    if (is_extension || platform::is_library_file(name, stem)) libraries.push_back(entry->path());
  }
  std::ranges::sort(libraries);
  return libraries;
}

std::vector<fs::path> likely_folders(const RuntimeLibrary& wanted) {
  std::vector<fs::path> folders;
  const fs::path own = fs::path(platform::executable_path()).parent_path();
  if (!own.empty()) folders = {own, own.parent_path() / "lib"};
  for (const std::string& packages : platform::python_package_folders()) {
    folders.push_back(fs::path(packages) / wanted.package_folder);
  }
  return folders;
}

/// Loads the library in a child, so that this process stays small and free of threads.
std::optional<Runtime> try_library(const RuntimeLibrary& wanted, const std::string& library,
                                   std::string& failure) {
  platform::ChildProcess child([&](const platform::Channel& parent) {
    platform::discard_output();
    try {
      parent.send("+" + wanted.version(library));
    } catch (const std::exception& error) {
      parent.send(std::string("-") + error.what());
    }
  });
  const auto answer = child.channel().receive();
  if (answer && answer->starts_with('+')) return Runtime{library, answer->substr(1)};
  failure = answer ? answer->substr(1) : fmt::format("{}: {}", library, child.finish());
  return std::nullopt;
}

/// `setting` is the library, its folder, or the folder of a release or of the Python package.
std::optional<Runtime> try_setting(const RuntimeLibrary& wanted, const std::string& setting,
                                   std::string& failure) {
  std::error_code error;
  fs::path library = fs::absolute(setting, error);
  const fs::path in_package = fs::path(wanted.package_folder).filename();
  for (const fs::path& folder : {library, library / "lib", library / in_package}) {
    if (const auto found = libraries_in(folder, wanted.stem); !found.empty())
      library = found.front();
  }
  if (!fs::is_directory(library, error)) return try_library(wanted, library.string(), failure);
  failure = fmt::format("there is no lib{} in that folder", wanted.stem);
  return std::nullopt;
}

/// `failure` is set only if a library is there and cannot be used.
std::optional<Runtime> search_for(const RuntimeLibrary& wanted, std::string& failure) {
  for (const fs::path& folder : likely_folders(wanted)) {
    for (const fs::path& library : libraries_in(folder, wanted.stem)) {
      if (auto runtime = try_library(wanted, library.string(), failure)) return runtime;
    }
  }
  for (const std::string& name : platform::library_names(wanted.stem)) {
    std::string not_installed;
    if (auto runtime = try_library(wanted, name, not_installed)) return runtime;
  }
  return std::nullopt;
}

TargetRuntime find_installed(const RuntimeApi& api) {
  std::string failure;
  const std::string setting = platform::environment_variable(api.library.variable);
  const auto found = setting.empty() ? search_for(api.library, failure)
                                     : try_setting(api.library, setting, failure);
  if (found) return {.api = &api, .installed = *found};
  if (!setting.empty()) {
    throw Error(
        fmt::format("--verify cannot use {}, from {}, as {} ({}). Correct the setting, or "
                    "drop it.",
                    setting, api.library.variable, api.title, failure));
  }
  if (failure.empty())
    return {.why_absent =
                fmt::format("{} is not installed (`pip install {}`)", api.title, api.name)};
  return {.why_absent = fmt::format("the installed {} cannot be used ({})", api.title, failure)};
}

}  // namespace

Runtime find_runtime(std::string setting) {
  const char* origin = setting.empty() ? onnxruntime_library.variable : "--onnxruntime-library";
  if (setting.empty()) setting = platform::environment_variable(origin);
  std::string failure;
  if (!setting.empty()) {
    if (auto runtime = try_setting(onnxruntime_library, setting, failure)) return *runtime;
    throw Error(fmt::format(
        "--verify cannot use {}, from {}, as ONNX Runtime ({}). Correct the setting, or drop it "
        "and run `pip install onnxruntime`.",
        setting, origin, failure));
  }
  if (auto runtime = search_for(onnxruntime_library, failure)) return *runtime;
  throw Error(fmt::format(
      "--verify needs ONNX Runtime, and found none{}. Run `pip install onnxruntime`, or name "
      "libonnxruntime with --onnxruntime-library FILE.",
      failure.empty() ? "" : fmt::format(" that loads ({})", failure)));
}

std::optional<TargetRuntime> find_target_runtime(std::string_view runtime, std::string_view title) {
  if (runtime == "onnxruntime") return std::nullopt;
  for (const RuntimeApi* api : {&openvino_api(), &tract_api()}) {
    if (api->name == runtime) return find_installed(*api);
  }
  return TargetRuntime{.why_absent = fmt::format("onnx-fix cannot run a model in {}", title)};
}

}  // namespace onnx_fix::verify
