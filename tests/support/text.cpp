#include "tests/support/text.h"

#include <algorithm>

namespace onnx_fix::testing {

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

std::pair<std::string_view, std::string_view> cut(std::string_view text,
                                                  std::string_view separator) {
  const auto at = text.find(separator);
  if (at == std::string_view::npos) return {trim(text), {}};
  return {trim(text.substr(0, at)), trim(text.substr(at + separator.size()))};
}

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const auto [piece, rest] = cut(text, separator);
    if (!piece.empty()) pieces.emplace_back(piece);
    text = rest;
  }
  return pieces;
}

std::vector<std::string> lines(std::string_view text) {
  std::vector<std::string> result;
  while (!text.empty()) {
    result.emplace_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(result.back().size() + 1, text.size()));
  }
  return result;
}

}  // namespace onnx_fix::testing
