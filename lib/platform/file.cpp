#include "lib/platform/file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "lib/platform/error.h"

namespace onnx_fix::platform {

InputFile::InputFile(const std::string& path, std::string label) : label_(std::move(label)) {
  if (!file_.open(path)) {
    const bool missing = errno == ENOENT || errno == ENOTDIR;
    throw Error(fmt::format("cannot read {}: {}. Check its {}", label_, last_failure(),
                            missing ? "path" : "path and permissions"));
  }
  status_ = file_.status();
  if (status_.kind == FileStatus::Kind::regular) return;
  throw Error(fmt::format(
      "cannot read {}: it is {}. Name a regular file", label_,
      status_.kind == FileStatus::Kind::folder ? "a folder" : "a pipe, socket or device"));
}

void InputFile::read(std::uint64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const auto got = file_.read(offset, into);
    if (!got) throw Error(fmt::format("cannot read {}: {}", label_, last_failure()));
    if (*got == 0) fail_as_changed();
    offset += *got;
    into = into.subspan(*got);
  }
}

void InputFile::require_version(const FileStatus& seen) const {
  if (!file_.status().same_version(seen)) fail_as_changed();
}

void InputFile::fail_as_changed() const {
  const bool shrank = file_.status().size < size();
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
  if (!file_.create(path_, permissions)) fail_to_write(label_);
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
  if (size() == 0 && length == from.size() && file_.clone(from.file_)) {
    flushed_ = length;
    return;
  }
  if (!from.status().has_holes || length < CopyBuffer::capacity) {
    copy_dense(from, offset, length);
    return;
  }
  for (const std::uint64_t end = offset + length; offset < end;) {
    const auto [first, last] = from.file_.next_data(offset, end);
    flush();
    flushed_ += first - offset;
    copy_dense(from, first, last - first);
    offset = last;
  }
  flush();
  if (!file_.resize(flushed_)) fail_to_write(label_);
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
    const auto put = file_.write(flushed_, rest);
    if (!put) fail_to_write(label_);
    flushed_ += *put;
    rest.remove_prefix(*put);
  }
}

void OutputFile::inherit(const std::string& path, const FileStatus& replaced) const {
  if (file_.inherit(path, replaced)) return;
  throw Error(fmt::format(
      "cannot give the new {} the access control list of the old one: {}. Write to another name",
      label_, last_failure()));
}

void OutputFile::finish(bool sync) {
  flush();
  if (!file_.keep(path_, sync)) fail_to_write(label_);
}

}  // namespace onnx_fix::platform
