#include "lib/platform/python_packages.h"

#include <filesystem>
#include <set>

#include "lib/platform/environment.h"

namespace onnx_fix::platform {
namespace {

void add_python_environment(const std::filesystem::path& prefix,
                            std::vector<std::string>& folders) {
  if (!prefix.is_absolute()) return;
  std::set<std::filesystem::path> versions;
  for (const char* libraries : {"lib", "lib64"}) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(prefix / libraries, error), end;
         !error && entry != end; entry.increment(error)) {
      if (entry->path().filename().string().starts_with("python3")) versions.insert(entry->path());
    }
  }
  for (const std::filesystem::path& version : versions) {
    folders.push_back(version / "site-packages");
    folders.push_back(version / "dist-packages");
  }
}

}  // namespace

// Found by layout rather than by asking Python, which would import from the working directory.
std::vector<std::string> python_package_folders() {
  using std::filesystem::path;
  std::vector<std::string> folders;
  add_python_environment(path(executable_path()).parent_path().parent_path(), folders);
  for (const std::string& folder : folders_in_variable("PYTHONPATH")) {
    if (path(folder).is_absolute()) folders.push_back(folder);
  }
  add_python_environment(environment_variable("VIRTUAL_ENV"), folders);
  add_python_environment(environment_variable("CONDA_PREFIX"), folders);
  for (const std::string& folder : folders_in_variable("PATH")) {
    add_python_environment((path(folder) / "..").lexically_normal(), folders);
  }
  add_python_environment(path(environment_variable("HOME")) / ".local", folders);
  return folders;
}

}  // namespace onnx_fix::platform
