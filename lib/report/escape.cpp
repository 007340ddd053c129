#include "lib/report/escape.h"

#include <fmt/format.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace onnx_fix::report {
namespace {

struct CodePoint {
  std::uint32_t value = 0;
  std::size_t length = 0;
};

std::optional<CodePoint> decode_utf8(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text.front());
  if (lead < 0x80) return CodePoint{.value = lead, .length = 1};
  const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return std::nullopt;
  std::uint32_t value = lead & (0x7fU >> length);
  for (const char c : text.substr(1, length - 1)) {
    const auto byte = static_cast<std::uint8_t>(c);
    if ((byte & 0xc0U) != 0x80) return std::nullopt;
    value = (value << 6U) | (byte & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = value >= 0xd800 && value <= 0xdfff;
  if (value < least.at(length) || value > 0x10ffff || is_surrogate) return std::nullopt;
  return CodePoint{.value = value, .length = length};
}

bool steers_the_display(std::uint32_t c) {
  return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069);
}

std::string escape_sequence(std::uint32_t c) {
  if (c == '\n') return "\\n";
  if (c == '\r') return "\\r";
  if (c == '\t') return "\\t";
  return c < 0x80 ? fmt::format("\\x{:02x}", c) : fmt::format("\\u{:04x}", c);
}

std::string escape_text(std::string_view text, bool keep_controls) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const auto point = decode_utf8(text);
    if (!point) {
      out += fmt::format("\\x{:02x}", static_cast<std::uint8_t>(text.front()));
    } else if (!keep_controls && steers_the_display(point->value)) {
      out += escape_sequence(point->value);
    } else {
      out += text.substr(0, point->length);
    }
    text.remove_prefix(point ? point->length : 1);
  }
  return out;
}

}  // namespace

std::string printable(std::string_view text) {
  return without_log_commands(escape_text(text, false), "\\x5b");
}

std::string without_log_commands(std::string text, std::string_view bracket) {
  for (const std::string_view opening : {"##[", "##vso["}) {
    for (auto at = text.find(opening); at != std::string::npos; at = text.find(opening, at)) {
      text.replace(at + opening.size() - 1, 1, bracket);
    }
  }
  return text;
}

std::string valid_utf8(std::string_view text) { return escape_text(text, true); }

std::string printable(std::string_view text, std::string_view special,
                      std::string (*encode)(char)) {
  std::string out;
  for (const char c : printable(text)) {
    if (special.find(c) == std::string_view::npos) {
      out += c;
    } else {
      out += encode(c);
    }
  }
  return out;
}

}  // namespace onnx_fix::report
