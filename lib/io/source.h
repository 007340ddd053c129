#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace onnx_fix::platform {
class InputFile;
}

namespace onnx_fix::io {

struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  [[nodiscard]] std::uint64_t size() const { return end - begin; }
};

/// Bytes in memory, or in a file behind a window that moves. Either must outlive the Source.
class Source {
 public:
  explicit Source(std::string_view bytes) : size_(bytes.size()), window_(bytes) {}
  explicit Source(const platform::InputFile& file);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// The start of `range`: all of it, or at least `wanted` bytes. Valid until the next call.
  std::string_view peek(Range range, std::size_t wanted) {
    const std::uint64_t needed_end = std::min(range.end, range.begin + wanted);
    if (range.begin < window_begin_ || needed_end > window_begin_ + window_.size()) {
      move_window({range.begin, needed_end});
    }
    return window_.substr(range.begin - window_begin_, range.size());
  }

  /// Passes `range` to `take` piece by piece. Stops, and returns false, once `take` does.
  template <class Take>
  bool read(Range range, const Take& take) {
    while (range.size() > 0) {
      const std::string_view piece = peek(range, 1);
      range.begin += piece.size();
      if (!take(piece)) return false;
    }
    return true;
  }

 private:
  void move_window(Range needed);

  const platform::InputFile* file_ = nullptr;
  std::uint64_t size_;
  std::string buffer_;
  std::string_view window_;
  std::uint64_t window_begin_ = 0;
};

}  // namespace onnx_fix::io
