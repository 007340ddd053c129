#include "lib/platform/path.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <vector>

#include "lib/platform/error.h"
#include "lib/platform/folder.h"

namespace onnx_fix::platform {

namespace {

#ifdef _WIN32
constexpr bool is_windows = true;
constexpr int over_quota = ENOSPC;
#else
constexpr bool is_windows = false;
constexpr int over_quota = EDQUOT;
#endif

/// The length of "C:", which only Windows reads as a drive.
std::size_t drive_length(std::string_view path) {
  return is_windows && path.find(':') == 1 ? 2 : 0;
}

/// Where the last name starts.
std::size_t name_start(std::string_view path) {
  return std::max(path.find_last_of(separators) + 1, drive_length(path));
}

}  // namespace

bool FileStatus::same_file(const FileStatus& other) const {
  return device == other.device && inode == other.inode;
}

bool FileStatus::same_version(const FileStatus& other) const {
  return same_file(other) && size == other.size && modified_seconds == other.modified_seconds &&
         modified_nanoseconds == other.modified_nanoseconds;
}

std::string folder_of(const std::string& path) {
  const std::size_t name = name_start(path);
  if (name == 0) return ".";
  const std::size_t drive = drive_length(path);
  if (name == drive) return path.substr(0, drive) + '.';
  return path.substr(0, name == drive + 1 ? name : name - 1);
}

std::string name_of(const std::string& path) { return path.substr(name_start(path)); }

std::string join_path(std::string_view folder, std::string_view relative) {
  if (folder == ".") return std::string(relative);
  const bool is_closed = !folder.empty() && separators.find(folder.back()) != std::string::npos;
  return fmt::format("{}{}{}", folder, is_closed ? "" : "/", relative);
}

std::string normal_path(const std::string& path) {
  // Not by std::filesystem, which on Windows throws for a name that is not UTF-8.
  const std::size_t root = std::min(path.find_first_not_of(separators), path.size());
  std::vector<std::string_view> names;
  for (std::string_view rest = std::string_view(path).substr(root); !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find_first_of(separators));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    if (name == ".." && !names.empty() && names.back() != "..") {
      names.pop_back();
    } else if (!name.empty() && name != ".") {
      names.push_back(name);
    }
  }
  if (names.empty() && root == 0) return ".";
  if (name_start(path) == path.size() && !names.empty()) names.emplace_back();
  return fmt::format("{}{}", root > 0 ? "/" : "", fmt::join(names, "/"));
}

bool has_root(const std::string& path) {
  return drive_length(path) > 0 || path.find_first_of(separators) == 0;
}

std::string resolved_path(const std::string& path) {
  if (const auto real = real_path(path)) return *real;
  const std::string folder = folder_of(path);
  if (folder == path) return path;
  const std::string rest = name_of(path);
  std::string resolved = resolved_path(folder);
  if (rest.empty() || rest == ".") return resolved;
  if (rest == "..") return folder_of(resolved);
  // A `..` may have led out of a missing folder, back to where there are links.
  const std::string joined = join_path(resolved, rest);
  return real_path(joined).value_or(joined);
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(join_path(folder, ""));
}

std::string last_failure() { return std::generic_category().message(errno); }

void fail_to_write(const std::string& path) {
  std::string_view advice = "Choose another destination";
  if (errno == ENOSPC || errno == over_quota) advice = "Free some space, or write to another disk";
  if (errno == EBUSY && is_windows) advice = "Close the program that has it open";
  if (errno == EACCES || errno == EPERM || errno == EROFS) {
    advice = "Choose a folder that you may write to";
  }
  throw Error(
      fmt::format("cannot write {}: {}. {}; no file was replaced", path, last_failure(), advice));
}

void create_folders(const std::string& path) {
  if (is_folder(path)) return;
  if (const std::string parent = folder_of(path); parent != path) create_folders(parent);
  try {
    create_folder(path, path);
  } catch (const Error&) {
    // Another worker may have got there first.
    if (!is_folder(path)) throw;
  }
}

bool is_folder(const std::string& path) {
  return file_status(path).value_or(FileStatus{}).kind == FileStatus::Kind::folder;
}

std::vector<std::string> paths_in(const std::string& folder) {
  std::vector<std::string> paths;
  for (const FolderEntry& entry : entries_of(folder).value_or(std::vector<FolderEntry>{}))
    paths.push_back(join_path(folder, entry.name));
  std::ranges::sort(paths);
  return paths;
}

}  // namespace onnx_fix::platform
