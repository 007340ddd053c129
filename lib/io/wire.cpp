#include "lib/io/wire.h"

#include <fmt/format.h>

#include <bit>
#include <cstring>

#include "lib/io/limits.h"

namespace onnx_fix::io {

static_assert(std::endian::native == std::endian::little, "ONNX stores numbers little-endian");

Malformed::Malformed(std::uint64_t at, std::uint64_t needed_end)
    : Error(fmt::format("invalid protobuf at byte {}", at)), at(at), needed_end(needed_end) {}

std::string encode_varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80U; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}

bool FieldReader::next(Field& field) {
  if (rest_.size() == 0) return false;
  read_one(field);
  if (field.type == WireType::group_end) throw Malformed(field.whole.begin, 0);
  if (field.type == WireType::group) skip_group(field, 1);
  return true;
}

void FieldReader::read_one(Field& field) {
  // Five bytes also hold the lengths past 2 GiB that protobuf writes but does not read.
  constexpr std::size_t longest_tag = 5;
  constexpr std::size_t longest_length = 5;
  const std::uint64_t begin = rest_.begin;
  std::string_view bytes = source_.peek(rest_, longest_tag + longest_varint);
  const std::uint64_t peeked_end = begin + bytes.size();
  const auto varint = [&](std::size_t longest) {
    if (const auto value = take_varint(bytes, longest)) return *value;
    throw Malformed(begin, bytes.size() < longest ? rest_.end + 1 : 0);
  };

  const auto tag = static_cast<std::uint32_t>(varint(longest_tag));
  field.number = tag >> 3U;
  field.type = static_cast<WireType>(tag & 7U);
  field.tag_end = peeked_end - bytes.size();
  if (field.number == 0 || field.type > WireType::fixed32) throw Malformed(begin, 0);

  std::uint64_t length = 0;
  if (field.type == WireType::bytes) length = varint(longest_length);
  if (field.type == WireType::varint) field.value = varint(longest_varint);
  if (field.type == WireType::fixed32) length = 4;
  if (field.type == WireType::fixed64) length = 8;
  const std::uint64_t body = peeked_end - bytes.size();
  if (body + length > rest_.end) throw Malformed(begin, body + length);
  field.body = {body, body + length};
  field.whole = {begin, body + length};
  rest_.begin = body + length;
}

// ONNX has no groups, but an unknown field may be one.
void FieldReader::skip_group(Field& group, int depth) {
  if (depth > limits::message_depth) throw Malformed(group.whole.begin, 0);
  Field inner;
  for (read_one(inner); inner.type != WireType::group_end; read_one(inner)) {
    if (inner.type == WireType::group) skip_group(inner, depth + 1);
  }
  if (inner.number != group.number) throw Malformed(inner.whole.begin, 0);
  group.whole.end = rest_.begin;
}

std::uint64_t count_varints(Source& source, Range packed) {
  std::uint64_t count = 0;
  std::uint64_t unfinished = 0;  // bytes since the last one that ended a value
  // A value ends at each byte whose top bit is clear; look at eight at a time.
  const auto count_word = [&](const char* bytes, std::size_t size) {
    constexpr std::uint64_t low_bits = 0x0101010101010101;
    std::uint64_t word = ~std::uint64_t{0};
    std::memcpy(&word, bytes, size);
    const std::uint64_t ends = (~word >> 7U) & low_bits;
    count += (ends * low_bits) >> 56U;
    unfinished += ends == 0 ? size : std::countr_zero(ends) / 8;
    if (unfinished >= longest_varint) throw Malformed(packed.begin, 0);
    if (ends != 0) unfinished = (std::countl_zero(ends) / 8) - (8 - size);
  };
  source.read(packed, [&](std::string_view piece) {
    for (; piece.size() >= 8; piece.remove_prefix(8)) count_word(piece.data(), 8);
    count_word(piece.data(), piece.size());
    return true;
  });
  if (unfinished != 0) throw Malformed(packed.begin, 0);
  return count;
}

}  // namespace onnx_fix::io
