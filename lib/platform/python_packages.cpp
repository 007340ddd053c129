#include "lib/platform/python_packages.h"

#include <filesystem>
#include <set>

#include "lib/platform/environment.h"
#include "lib/platform/folder.h"
#include "lib/platform/path.h"

namespace onnx_fix::platform {
namespace {

using std::filesystem::path;

std::set<path> folders_named(const path& parent, std::string_view start) {
  std::set<path> found;
  if (!parent.is_absolute()) return found;
  for (const std::string& entry : paths_in(parent.string())) {
    if (name_of(entry).starts_with(start)) found.insert(entry);
  }
  return found;
}

#ifdef _WIN32

constexpr std::string_view python_name = "python.exe";

void add_python_environment(const path& prefix, std::vector<std::string>& folders) {
  if (!prefix.is_absolute()) return;
  // The second is the layout of `pip install --user`.
  for (const char* packages : {"Lib/site-packages", "site-packages"})
    folders.push_back((prefix / packages).generic_string());
}

/// Python's own programs are in the prefix, and those of packages in its Scripts.
path prefix_of(const path& programs) {
  const path folder = (programs / "").parent_path();
  return folder.filename() == "Scripts" ? folder.parent_path() : folder;
}

std::set<path> user_prefixes() {
  return folders_named(path(environment_variable("APPDATA")) / "Python", "Python3");
}

#else

constexpr std::string_view python_name = "python3";

void add_python_environment(const path& prefix, std::vector<std::string>& folders) {
  for (const char* libraries : {"lib", "lib64"}) {
    for (const path& version : folders_named(prefix / libraries, "python")) {
      folders.push_back(version / "site-packages");
      folders.push_back(version / "dist-packages");
    }
  }
}

path prefix_of(const path& programs) { return (programs / "..").lexically_normal(); }

std::set<path> user_prefixes() {
  const path home = environment_variable("HOME");
  std::set<path> prefixes = folders_named(home / "Library/Python", "3");
  prefixes.insert(home / ".local");
  return prefixes;
}

#endif

}  // namespace

// Found by layout rather than by asking Python, which would import from the working directory.
std::vector<std::string> python_package_folders() {
  std::vector<std::string> folders;
  add_python_environment(prefix_of(path(executable_path()).parent_path()), folders);
  for (const std::string& folder : folders_in_variable("PYTHONPATH")) {
    if (path(folder).is_absolute()) folders.push_back(folder);
  }
  add_python_environment(environment_variable("VIRTUAL_ENV"), folders);
  add_python_environment(environment_variable("CONDA_PREFIX"), folders);
  for (const std::string& folder : folders_in_variable("PATH"))
    add_python_environment(prefix_of(folder), folders);
  for (const path& prefix : user_prefixes()) add_python_environment(prefix, folders);
  return folders;
}

// A relative folder on PATH is passed over, since it would let the working folder supply a Python.
std::string find_python() {
  const path own = path(executable_path()).parent_path();
  std::vector<std::string> folders = folders_in_variable("PATH");
  folders.insert(folders.begin(), {own.string(), prefix_of(own).string()});
  std::error_code error;
  for (const path folder : folders) {
    if (folder.is_absolute() && is_regular_file(folder / python_name, error))
      return (folder / python_name).generic_string();
  }
  return {};
}

}  // namespace onnx_fix::platform
