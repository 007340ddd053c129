#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace onnx_fix::platform {

/// Memory through which files are read and written. Its offset within a page matters: AMD's Zen 3
/// copies five times slower to an address that is 1 to 31 bytes further into its page than the
/// source is, and a large block from malloc starts 16 bytes in.
class CopyBuffer {
 public:
  static constexpr std::size_t capacity = std::size_t{1} << 20U;

  /// Where the buffer should start, for bytes on their way between these offsets of two files.
  [[nodiscard]] char* start_for(std::uint64_t from, std::uint64_t to) const {
    constexpr std::uint64_t margin = 64;
    const std::uint64_t shift = (to - from) % page;
    const std::uint64_t wanted = shift > 0 && shift < margin ? to + margin : to;
    return &memory_[(wanted - reinterpret_cast<std::uintptr_t>(memory_.get())) % page];
  }

 private:
  static constexpr std::size_t page = 4096;
  // NOLINTNEXTLINE(*-avoid-c-arrays): a vector would touch every page
  std::unique_ptr<char[]> memory_ = std::make_unique_for_overwrite<char[]>(capacity + page);
};

}  // namespace onnx_fix::platform
