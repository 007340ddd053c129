#include "lib/run/runtime.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "lib/platform/embedded_file.h"
#include "lib/platform/environment.h"
#include "lib/platform/error.h"
#include "lib/platform/folder.h"
#include "lib/platform/path.h"
#include "lib/platform/python_packages.h"
#include "lib/platform/shared_library.h"
#include "lib/run/runner.h"

namespace onnx_fix {
const EmbeddedFile* runner_files();
}  // namespace onnx_fix

namespace onnx_fix::verify {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view library_stem = "onnxruntime";

std::vector<std::string> libraries_in(const fs::path& folder) {
  std::vector<std::string> libraries = platform::paths_in(folder.generic_string());
  std::erase_if(libraries, [](const std::string& path) {
    return !platform::is_library_file(platform::name_of(path), library_stem);
  });
  return libraries;
}

std::vector<fs::path> likely_folders() {
  std::vector<fs::path> folders;
  const fs::path own = fs::path(platform::executable_path()).parent_path();
  if (!own.empty()) folders = {own, own.parent_path() / "lib"};
  for (const std::string& packages : platform::python_package_folders()) {
    folders.push_back(fs::path(packages) / "onnxruntime/capi");
  }
  return folders;
}

std::optional<Runtime> try_library(const std::string& library, const std::string& program,
                                   std::string& failure) {
  Runtime runtime{.source = library, .title = "the library", .program = program};
  constexpr double seconds = 300;
  Runner runner(runtime, seconds);
  try {
    if (const std::string absent = runner.why_absent(); !absent.empty()) throw Error(absent);
  } catch (const Error& error) {
    failure = error.what();
    return std::nullopt;
  }
  runtime.title = runner.title();
  return runtime;
}

/// `setting` is the library, its folder, or the folder of a release or of the Python package.
std::optional<Runtime> try_setting(const std::string& setting, const std::string& program,
                                   std::string& failure) {
  std::error_code error;
  fs::path library = fs::absolute(setting, error);
  for (const fs::path& folder : {library, library / "lib", library / "capi"}) {
    if (const auto found = libraries_in(folder); !found.empty()) library = found.front();
  }
  if (!platform::is_folder(library.generic_string()))
    return try_library(library.generic_string(), program, failure);
  failure = "its library is not in that folder";
  return std::nullopt;
}

std::string find_python() {
  const std::string chosen = platform::environment_variable("ONNX_FIX_PYTHON");
  std::error_code error;
  return chosen.empty() ? platform::find_python() : fs::absolute(chosen, error).generic_string();
}

}  // namespace

Runtime find_onnxruntime(std::string setting, std::string program) {
  if (program.empty()) program = platform::executable_path();
  const char* origin = setting.empty() ? "ONNX_FIX_ONNXRUNTIME" : "--onnxruntime-library";
  if (setting.empty()) setting = platform::environment_variable(origin);
  std::string failure;
  if (!setting.empty()) {
    if (auto runtime = try_setting(setting, program, failure)) return *runtime;
    throw Error(fmt::format(
        "cannot use {}, from {}, as ONNX Runtime ({}). Correct the setting, or drop it and run "
        "`pip install onnxruntime`.",
        setting, origin, failure));
  }
  for (const fs::path& folder : likely_folders()) {
    for (const std::string& library : libraries_in(folder)) {
      if (auto runtime = try_library(library, program, failure)) return *runtime;
    }
  }
  for (const std::string& name : platform::library_names(library_stem)) {
    std::string not_installed;
    if (auto runtime = try_library(name, program, not_installed)) return *runtime;
  }
  throw Error(fmt::format(
      "running a model needs ONNX Runtime, and none was found{}. Run `pip install onnxruntime`, or "
      "name its library with --onnxruntime-library FILE.",
      failure.empty() ? "" : fmt::format(" that loads ({})", failure)));
}

std::optional<Runtime> built_in_runner(std::string_view name, std::string_view title) {
  const std::string file = fmt::format("{}_runner", name);
  if (runner_source(file).empty()) return std::nullopt;
  return Runtime{.kind = Runtime::Kind::built_in_runner,
                 .source = file,
                 .title = std::string(title),
                 .program = find_python()};
}

Runtime users_runner(const std::string& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) {
    throw Error(
        fmt::format("--runner: {} is no file. Name a Python file that defines load(path).", path));
  }
  Runtime runtime{.kind = Runtime::Kind::users_runner,
                  .source = path,
                  .title = fs::path(path).filename().string(),
                  .program = find_python()};
  if (!runtime.program.empty()) return runtime;
  throw Error("--runner needs Python. Put it on PATH, or name it in ONNX_FIX_PYTHON.");
}

std::string_view runner_source(std::string_view name) {
  for (const EmbeddedFile* file = runner_files(); file->name != nullptr; ++file) {
    if (file->name == name) return file->text;
  }
  return {};
}

}  // namespace onnx_fix::verify
