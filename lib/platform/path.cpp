#include "lib/platform/path.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "lib/platform/error.h"

namespace onnx_fix::platform {

FileStatus FileStatus::from(const struct stat& raw) {
#ifdef __APPLE__
  const timespec modified = raw.st_mtimespec;
#else
  const timespec modified = raw.st_mtim;
#endif
  Kind kind = Kind::other;
  if (S_ISREG(raw.st_mode)) kind = Kind::regular;
  if (S_ISDIR(raw.st_mode)) kind = Kind::folder;
  return {.kind = kind,
          .device = static_cast<std::uint64_t>(raw.st_dev),
          .inode = raw.st_ino,
          .size = static_cast<std::uint64_t>(raw.st_size),
          .modified_seconds = modified.tv_sec,
          .modified_nanoseconds = modified.tv_nsec,
          .permissions = raw.st_mode & 0777U,
          .owner = raw.st_uid,
          .group = raw.st_gid,
          .has_holes = raw.st_blocks < raw.st_size / S_BLKSIZE};
}

bool FileStatus::same_file(const FileStatus& other) const {
  return device == other.device && inode == other.inode;
}

bool FileStatus::same_version(const FileStatus& other) const {
  return same_file(other) && size == other.size && modified_seconds == other.modified_seconds &&
         modified_nanoseconds == other.modified_nanoseconds;
}

std::optional<FileStatus> file_status(const std::string& path) {
  struct stat raw{};
  if (::stat(path.c_str(), &raw) != 0) return std::nullopt;
  return FileStatus::from(raw);
}

bool is_link(const std::string& path) {
  struct stat raw{};
  return ::lstat(path.c_str(), &raw) == 0 && S_ISLNK(raw.st_mode);
}

std::optional<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  if (::realpath(path.c_str(), resolved.data()) == nullptr) return std::nullopt;
  return resolved.data();
}

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string::npos) return ".";
  return slash == 0 ? "/" : path.substr(0, slash);
}

std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string join_path(std::string_view folder, std::string_view relative) {
  if (folder == ".") return std::string(relative);
  return fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", relative);
}

std::string normal_path(const std::string& path) {
  return std::filesystem::path(path).lexically_normal().string();
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(join_path(folder, ""));
}

std::string last_failure() { return std::generic_category().message(errno); }

void fail_to_write(const std::string& path) {
  std::string_view advice = "Choose another destination";
  if (errno == ENOSPC || errno == EDQUOT) advice = "Free some space, or write to another disk";
  if (errno == EACCES || errno == EPERM || errno == EROFS) {
    advice = "Choose a folder that you may write to";
  }
  throw Error(
      fmt::format("cannot write {}: {}. {}; no file was replaced", path, last_failure(), advice));
}

void create_folders(const std::string& path) {
  std::error_code failure;
  std::filesystem::create_directories(path, failure);
  if (!failure) return;
  errno = failure.value();
  fail_to_write(path);
}

void create_folder(const std::string& path, const std::string& label) {
  if (::mkdir(path.c_str(), 0777) != 0) fail_to_write(label);
}

void rename_over(const std::string& from, const std::string& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) fail_to_write(to);
}

bool rename_unless_taken(const std::string& from, const std::string& to) {
#ifdef RENAME_NOREPLACE
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
#endif
  // Also reached on file systems that lack the atomic form.
  if (is_link(to) || file_status(to)) return false;
  rename_over(from, to);
  return true;
}

void sync_folder(const std::string& path) {
  const int folder = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  ::fsync(folder);
  ::close(folder);
}

}  // namespace onnx_fix::platform
