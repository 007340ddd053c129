#include "lib/platform/path.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "lib/platform/folder.h"
#include "lib/platform/posix/status.h"

namespace onnx_fix::platform {

FileStatus to_file_status(const struct stat& raw) {
  using Kind = FileStatus::Kind;
  constexpr off_t block_size = 512;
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
          .has_holes = raw.st_blocks < raw.st_size / block_size};
}

std::optional<FileStatus> file_status(const std::string& path) {
  struct stat raw{};
  if (::stat(path.c_str(), &raw) != 0) return std::nullopt;
  return to_file_status(raw);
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

std::string comparable_path(std::string path) {
#ifdef __APPLE__
  for (char& c : path) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
#endif
  return path;
}

std::optional<std::vector<FolderEntry>> entries_of(const std::string& folder) {
  std::vector<FolderEntry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    entries.push_back({entry->path().filename(), entry->is_directory(ignored)});
  }
  errno = error.value();
  return error ? std::nullopt : std::optional(std::move(entries));
}

void create_folder(const std::string& path, const std::string& label) {
  if (::mkdir(path.c_str(), 0777) != 0) fail_to_write(label);
}

void rename_over(const std::string& from, const std::string& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) fail_to_write(to);
}

bool rename_unless_taken(const std::string& from, const std::string& to) {
#if defined(__linux__) && defined(RENAME_NOREPLACE)
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
#elif defined(__APPLE__)
  if (::renamex_np(from.c_str(), to.c_str(), RENAME_EXCL) == 0) return true;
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
