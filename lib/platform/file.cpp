#include "lib/platform/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/fs.h>
#endif

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "lib/platform/error.h"
#include "lib/platform/extended_attributes.h"

namespace onnx_fix::platform {
namespace {

FileStatus descriptor_status(int descriptor) {
  struct stat raw{};
  return ::fstat(descriptor, &raw) == 0 ? FileStatus::from(raw) : FileStatus{};
}

/// The first stretch of [offset, end) that is not a hole; empty and at `end` if there is none.
std::pair<std::uint64_t, std::uint64_t> next_stretch_of_data(int descriptor, std::uint64_t offset,
                                                             std::uint64_t end) {
  const off_t data = ::lseek(descriptor, static_cast<off_t>(offset), SEEK_DATA);
  if (data < 0) return {errno == ENXIO ? end : offset, end};
  const off_t hole = ::lseek(descriptor, data, SEEK_HOLE);
  return {std::min<std::uint64_t>(data, end),
          hole <= data ? end : std::min<std::uint64_t>(hole, end)};
}

}  // namespace

// Without O_NONBLOCK, opening a pipe would wait for a writer.
InputFile::InputFile(const std::string& path, std::string label)
    : label_(std::move(label)),
      descriptor_(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  if (descriptor_ < 0) {
    const bool missing = errno == ENOENT || errno == ENOTDIR;
    throw Error(fmt::format("cannot read {}: {}. Check its {}", label_, last_failure(),
                            missing ? "path" : "path and permissions"));
  }
  status_ = descriptor_status(descriptor_);
  if (status_.kind == FileStatus::Kind::regular) return;
  ::close(descriptor_);
  throw Error(fmt::format(
      "cannot read {}: it is {}. Name a regular file", label_,
      status_.kind == FileStatus::Kind::folder ? "a folder" : "a pipe, socket or device"));
}

InputFile::~InputFile() { ::close(descriptor_); }

void InputFile::read(std::uint64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t got = ::pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) throw Error(fmt::format("cannot read {}: {}", label_, last_failure()));
    if (got == 0) fail_as_changed();
    offset += got;
    into = into.subspan(got);
  }
}

void InputFile::require_version(const FileStatus& seen) const {
  if (!descriptor_status(descriptor_).same_version(seen)) fail_as_changed();
}

void InputFile::fail_as_changed() const {
  const bool shrank = descriptor_status(descriptor_).size < size();
  throw Error(fmt::format("{} {} while it was being read. Run again once nothing is writing to it",
                          label_, shrank ? "shrank" : "changed"));
}

bool InputFile::same_bytes(const InputFile& other) const {
  if (size() != other.size()) return false;
  const CopyBuffer our_memory;
  const CopyBuffer their_memory;
  char* const ours = our_memory.start_for(0, 0);
  char* const theirs = their_memory.start_for(0, 0);
  for (std::uint64_t offset = 0; offset < size(); offset += CopyBuffer::capacity) {
    const std::size_t count = std::min<std::uint64_t>(CopyBuffer::capacity, size() - offset);
    read(offset, {ours, count});
    other.read(offset, {theirs, count});
    if (std::memcmp(ours, theirs, count) != 0) return false;
  }
  return true;
}

OutputFile::OutputFile(std::string path, std::string label, unsigned permissions)
    : path_(std::move(path)), label_(std::move(label)) {
#ifdef O_TMPFILE
  // Naming the file later goes through /proc.
  static const bool can_name_later = ::access("/proc/self/fd", X_OK) == 0;
  if (can_name_later) {
    descriptor_ = ::open(folder_of(path_).c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, permissions);
  }
#endif
  nameless_ = descriptor_ >= 0;
  if (!nameless_) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
  }
  if (descriptor_ < 0) fail_to_write(label_);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t count = bytes.copy(&buffer_[buffered_], CopyBuffer::capacity - buffered_);
    bytes.remove_prefix(count);
    buffered_ += count;
    if (buffered_ == CopyBuffer::capacity) flush();
  }
}

void OutputFile::copy(const InputFile& from, std::uint64_t offset, std::uint64_t length) {
  if (size() == 0 && length == from.size() && clone(from)) return;
  if (!from.status().has_holes || length < CopyBuffer::capacity) {
    copy_dense(from, offset, length);
    return;
  }
  for (const std::uint64_t end = offset + length; offset < end;) {
    const auto [first, last] = next_stretch_of_data(from.descriptor_, offset, end);
    flush();
    flushed_ += first - offset;
    copy_dense(from, first, last - first);
    offset = last;
  }
  flush();
  if (::ftruncate(descriptor_, static_cast<off_t>(flushed_)) != 0) fail_to_write(label_);
}

bool OutputFile::clone([[maybe_unused]] const InputFile& from) {
#ifdef FICLONE
  if (::ioctl(descriptor_, FICLONE, from.descriptor_) == 0) flushed_ = from.size();
#endif
  return flushed_ != 0;
}

// Faster than copy_file_range on ext4.
void OutputFile::copy_dense(const InputFile& from, std::uint64_t offset, std::uint64_t length) {
  // For a short range, realigning the buffer costs more than it saves.
  if (char* const start = memory_.start_for(offset - buffered_, flushed_);
      start != buffer_ && length >= buffered_) {
    std::memmove(start, buffer_, buffered_);
    buffer_ = start;
  }
  while (length > 0) {
    const std::size_t count = std::min<std::uint64_t>(length, CopyBuffer::capacity - buffered_);
    from.read(offset, {&buffer_[buffered_], count});
    offset += count;
    length -= count;
    buffered_ += count;
    if (buffered_ == CopyBuffer::capacity) flush();
  }
}

void OutputFile::flush() {
  std::string_view rest(buffer_, std::exchange(buffered_, 0));
  while (!rest.empty()) {
    const ssize_t put =
        ::pwrite(descriptor_, rest.data(), rest.size(), static_cast<off_t>(flushed_));
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) fail_to_write(label_);
    flushed_ += put;
    rest.remove_prefix(put);
  }
}

void OutputFile::inherit(const std::string& path, const FileStatus& replaced) const {
  // Only root may give a file away, and some file systems have neither owners nor permissions.
  const bool keeps_group = ::fchown(descriptor_, replaced.owner, replaced.group) == 0 ||
                           ::fchown(descriptor_, -1, replaced.group) == 0;
  if (!copy_extended_attributes(path, descriptor_)) {
    throw Error(fmt::format(
        "cannot give the new {} the access control list of the old one: {}. Write to another name",
        label_, last_failure()));
  }
  // If the group differs, it gets only the permissions that all users had.
  const unsigned beyond_others = S_IRWXG & ~((replaced.permissions & S_IRWXO) << 3U);
  ::fchmod(descriptor_, replaced.permissions & ~(keeps_group ? 0U : beyond_others));
}

void OutputFile::finish(bool sync) {
  flush();
  if (sync && ::fsync(descriptor_) != 0) fail_to_write(label_);
  if (nameless_ && ::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", descriptor_).c_str(),
                            AT_FDCWD, path_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    fail_to_write(label_);
  }
  // A network file system may report a full disk only now.
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_to_write(label_);
}

}  // namespace onnx_fix::platform
