#include "lib/platform/native_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/fs.h>
#endif

#include <algorithm>
#include <cerrno>

#include "lib/platform/posix/extended_attributes.h"
#include "lib/platform/posix/status.h"

namespace onnx_fix::platform {
namespace {

int as_descriptor(std::intptr_t handle) { return static_cast<int>(handle); }

template <class Call>
std::optional<std::size_t> count_of(Call call) {
  ssize_t count = call();
  while (count < 0 && errno == EINTR) count = call();
  return count < 0 ? std::nullopt : std::optional<std::size_t>(count);
}

}  // namespace

bool NativeFile::open(const std::string& path) {
  handle_ = ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  return handle_ >= 0;
}

bool NativeFile::create(const std::string& path, unsigned permissions) {
#ifdef __linux__
  // Naming the file later goes through /proc.
  static const bool can_name_later = ::access("/proc/self/fd", X_OK) == 0;
  if (can_name_later)
    handle_ = ::open(folder_of(path).c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, permissions);
#endif
  vanishes_ = handle_ >= 0;
  if (!vanishes_)
    handle_ = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
  return handle_ >= 0;
}

bool NativeFile::keep(const std::string& path, bool sync) {
#ifdef __APPLE__
  // There fsync leaves the bytes in the drive's cache.
  if (sync) ::fcntl(as_descriptor(handle_), F_FULLFSYNC);
#endif
  if (sync && ::fsync(as_descriptor(handle_)) != 0) return false;
  if (vanishes_ && ::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", handle_).c_str(), AT_FDCWD,
                            path.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    return false;
  }
  // A network file system may report a full disk only now.
  return close();
}

bool NativeFile::close() {
  return handle_ < 0 || ::close(as_descriptor(std::exchange(handle_, -1))) == 0;
}

FileStatus NativeFile::status() const {
  struct stat raw{};
  return ::fstat(as_descriptor(handle_), &raw) == 0 ? to_file_status(raw) : FileStatus{};
}

std::optional<std::size_t> NativeFile::read(std::uint64_t offset, std::span<char> into) const {
  return count_of([&] {
    return ::pread(as_descriptor(handle_), into.data(), into.size(), static_cast<off_t>(offset));
  });
}

std::optional<std::size_t> NativeFile::write(std::uint64_t offset, std::string_view bytes) const {
  return count_of([&] {
    return ::pwrite(as_descriptor(handle_), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  });
}

bool NativeFile::resize(std::uint64_t size) const {
  return ::ftruncate(as_descriptor(handle_), static_cast<off_t>(size)) == 0;
}

bool NativeFile::clone([[maybe_unused]] const NativeFile& from) const {
#ifdef __linux__
  return ::ioctl(as_descriptor(handle_), FICLONE, as_descriptor(from.handle_)) == 0;
#else
  return false;
#endif
}

std::pair<std::uint64_t, std::uint64_t> NativeFile::next_data(std::uint64_t offset,
                                                              std::uint64_t end) const {
#ifdef SEEK_DATA
  const off_t data = ::lseek(as_descriptor(handle_), static_cast<off_t>(offset), SEEK_DATA);
  if (data < 0) return {errno == ENXIO ? end : offset, end};
  const off_t hole = ::lseek(as_descriptor(handle_), data, SEEK_HOLE);
  return {std::min<std::uint64_t>(data, end),
          hole <= data ? end : std::min<std::uint64_t>(hole, end)};
#else
  return {offset, end};
#endif
}

bool NativeFile::inherit(const std::string& path, const FileStatus& replaced) const {
  const int file = as_descriptor(handle_);
  // Only root may give a file away, and some file systems have neither owners nor permissions.
  const bool keeps_group = ::fchown(file, replaced.owner, replaced.group) == 0 ||
                           ::fchown(file, -1, replaced.group) == 0;
  if (!copy_extended_attributes(path, file)) return false;
  // If the group differs, it gets only the permissions that all users had.
  const unsigned beyond_others = S_IRWXG & ~((replaced.permissions & S_IRWXO) << 3U);
  ::fchmod(file, replaced.permissions & ~(keeps_group ? 0U : beyond_others));
  return true;
}

}  // namespace onnx_fix::platform
