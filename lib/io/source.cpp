#include "lib/io/source.h"

#include "lib/platform/error.h"
#include "lib/platform/file.h"

namespace onnx_fix::io {

Source::Source(const platform::InputFile& file) : file_(&file), size_(file.size()) {}

void Source::move_window(Range needed) {
  if (file_ == nullptr || needed.end > size_) throw InternalError("read past the end of a model");
  // The window grows while reading goes straight on, and starts small again after a jump, so that
  // stepping over weights reads almost none of them.
  constexpr std::uint64_t smallest = 1024;
  constexpr std::uint64_t largest = 256 * smallest;
  const bool straight_on =
      needed.begin >= window_begin_ && needed.begin <= window_begin_ + window_.size() + smallest;
  const std::uint64_t grown = straight_on ? 2 * window_.size() : 0;
  const std::size_t count =
      std::min(std::max(std::clamp(grown, smallest, largest), needed.size()), size_ - needed.begin);
  window_ = {};
  if (buffer_.size() < count) buffer_.resize(count);
  file_->read(needed.begin, {buffer_.data(), count});
  window_ = {buffer_.data(), count};
  window_begin_ = needed.begin;
}

}  // namespace onnx_fix::io
