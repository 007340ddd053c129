#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "lib/platform/path.h"

namespace onnx_fix::platform {

/// An open file, as the system has it. After a member has failed, errno says why.
class NativeFile {
 public:
  NativeFile() = default;
  NativeFile(const NativeFile&) = delete;
  NativeFile& operator=(const NativeFile&) = delete;
  ~NativeFile() { close(); }

  /// For reading. It does not wait for a pipe's writer.
  bool open(const std::string& path);
  /// For writing; `path` must not exist. Where the system allows, the file vanishes with the
  /// process until keep() is called.
  bool create(const std::string& path, unsigned permissions);
  /// Leaves a created file at its path, and closes it.
  bool keep(const std::string& path, bool sync);
  bool close();

  [[nodiscard]] FileStatus status() const;
  /// These two give the number of bytes, which may be fewer than were asked for.
  [[nodiscard]] std::optional<std::size_t> read(std::uint64_t offset, std::span<char> into) const;
  [[nodiscard]] std::optional<std::size_t> write(std::uint64_t offset,
                                                 std::string_view bytes) const;
  [[nodiscard]] bool resize(std::uint64_t size) const;
  /// Makes this file a reflink of the other.
  [[nodiscard]] bool clone(const NativeFile& from) const;
  /// The first stretch of [offset, end) that is not a hole; empty and at `end` if there is none.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> next_data(std::uint64_t offset,
                                                                  std::uint64_t end) const;
  /// Takes over who may use the file at `path`. False if its access control list is not copied.
  [[nodiscard]] bool inherit(const std::string& path, const FileStatus& replaced) const;

 private:
  /// A descriptor, or a handle of Windows. Both use -1 for none.
  std::intptr_t handle_ = -1;
  bool vanishes_ = false;
};

}  // namespace onnx_fix::platform
