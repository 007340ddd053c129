#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "lib/platform/copy_buffer.h"
#include "lib/platform/native_file.h"
#include "lib/platform/path.h"

namespace onnx_fix::platform {

/// A regular file, open for reading. It is never mapped into memory, since a mapped file that
/// shrinks would crash the process. Failures throw Error.
class InputFile {
 public:
  /// Messages call it `label`: "the file", "data file \"w.bin\"".
  InputFile(const std::string& path, std::string label);

  /// The status at the time when the file was opened.
  [[nodiscard]] const FileStatus& status() const { return status_; }
  [[nodiscard]] std::uint64_t size() const { return status_.size; }
  void read(std::uint64_t offset, std::span<char> into) const;
  /// Throws unless the file is still what `seen` describes.
  void require_version(const FileStatus& seen) const;
  [[nodiscard]] bool same_bytes(const InputFile& other) const;
  /// Windows cannot replace a file that is open. Nothing can be read afterwards.
  void close() { file_.close(); }

 private:
  friend class OutputFile;
  [[noreturn]] void fail_as_changed() const;

  std::string label_;
  NativeFile file_;
  FileStatus status_;
};

/// A new file, written from start to end. Where the system allows, it vanishes with the process
/// until finish(), so that even SIGKILL leaves nothing behind. Failures throw Error.
class OutputFile {
 public:
  /// `path` must not exist. Messages call it `label`. The umask applies to `permissions`.
  OutputFile(std::string path, std::string label, unsigned permissions);

  [[nodiscard]] std::uint64_t size() const { return flushed_ + buffered_; }
  void write(std::string_view bytes);
  /// Holes stay holes. A whole file becomes a reflink where the file system has them.
  void copy(const InputFile& from, std::uint64_t offset, std::uint64_t length);
  /// Takes the permissions, the extended attributes and, if we may, the owner of the file at
  /// `path`, which this one will replace.
  void inherit(const std::string& path, const FileStatus& replaced) const;
  void finish(bool sync);

 private:
  void copy_dense(const InputFile& from, std::uint64_t offset, std::uint64_t length);
  void flush();

  std::string path_;
  std::string label_;
  NativeFile file_;
  CopyBuffer memory_;
  char* buffer_ = memory_.start_for(0, 0);
  std::size_t buffered_ = 0;
  std::uint64_t flushed_ = 0;
};

}  // namespace onnx_fix::platform
