#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lib/io/source.h"
#include "lib/platform/error.h"

/// Protobuf's wire format. The reader accepts exactly what protobuf accepts.
namespace onnx_fix::io {

inline constexpr std::size_t longest_varint = 10;

enum class WireType : std::uint8_t { varint, fixed64, bytes, group, group_end, fixed32 };

struct Field {
  std::uint32_t number = 0;
  WireType type = WireType::varint;
  std::uint64_t value = 0;    // of a varint
  Range whole;                // from the tag on
  std::uint64_t tag_end = 0;  // where the length starts, if there is one
  Range body;

  [[nodiscard]] bool is(std::uint32_t wanted, WireType as) const {
    return number == wanted && type == as;
  }
};

/// Bytes that protobuf would refuse.
struct Malformed : Error {
  Malformed(std::uint64_t at, std::uint64_t needed_end);
  std::uint64_t at;
  /// If a field runs past the end of its message, how far it needs to go; otherwise 0.
  std::uint64_t needed_end;
};

/// Removes a varint from the front of `bytes`. Nothing if it is cut short or too long.
inline std::optional<std::uint64_t> take_varint(std::string_view& bytes,
                                                std::size_t longest = longest_varint) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size() && i < longest; ++i) {
    const std::uint64_t byte = static_cast<unsigned char>(bytes[i]);
    value |= (byte & 0x7FU) << (7 * i);
    if (byte < 0x80U) {
      bytes.remove_prefix(i + 1);
      return value;
    }
  }
  return std::nullopt;
}

std::string encode_varint(std::uint64_t value);

/// Steps through the fields of one message, without reading their bodies. Throws Malformed.
class FieldReader {
 public:
  FieldReader(Source& source, Range message) : source_(source), rest_(message) {}
  /// False at the end of the message.
  bool next(Field& field);

 private:
  void read_one(Field& field);
  void skip_group(Field& group, int depth);

  Source& source_;
  Range rest_;
};

/// Passes each value of a packed run of varints to `take`, until that returns false.
template <class Take>
bool read_varints(Source& source, Range packed, const Take& take) {
  while (packed.size() > 0) {
    std::string_view bytes = source.peek(packed, longest_varint);
    const std::size_t available = bytes.size();
    while (const auto value = take_varint(bytes)) {
      if (!take(*value)) return false;
    }
    if (bytes.size() == available) throw Malformed(packed.begin, 0);
    packed.begin += available - bytes.size();
  }
  return true;
}

/// How many values a packed run of varints holds; far quicker than decoding them.
std::uint64_t count_varints(Source& source, Range packed);

}  // namespace onnx_fix::io
