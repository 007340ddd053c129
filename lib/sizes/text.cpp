#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "lib/sizes/size.h"

namespace onnx_fix::sizes {
namespace {

std::string operand_text(Size size) {
  const bool is_plain = size.is_constant() ||
                        (size.atom() != nullptr && size.atom()->kind != Atom::Kind::floor_divide);
  return is_plain ? format_as(size) : fmt::format("({})", size);
}

std::string atom_text(const Atom& atom, bool is_factor) {
  if (atom.is_symbol()) return atom.name;
  if (atom.kind != Atom::Kind::floor_divide) {
    return fmt::format("{}({}, {})", atom.kind == Atom::Kind::min ? "min" : "max", atom.left,
                       atom.right);
  }
  const auto text = fmt::format("{}//{}", operand_text(atom.left), operand_text(atom.right));
  return is_factor ? fmt::format("({})", text) : text;
}

class SizeParser {
 public:
  SizeParser(std::string_view text, const std::function<Size(std::string_view)>& look_up)
      : rest_(text), look_up_(look_up) {}

  Size whole() {
    const Size size = sum();
    return rest_.empty() ? size : Size::unknown();
  }

 private:
  bool take(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Size sum() {
    Size size = term();
    while (true) {
      const bool adds = take("+");
      if (!adds && !take("-")) return size;
      size = adds ? size + term() : size - term();
    }
  }

  Size term() {
    Size size = factor();
    while (true) {
      const bool multiplies = take("*");
      if (!multiplies && !take("//")) return size;
      size = multiplies ? size * factor() : floor_divide(size, factor());
    }
  }

  Size factor() {
    if (take("-")) return -factor();
    if (take("(")) {
      const Size size = sum();
      return take(")") ? size : Size::unknown();
    }
    const auto end = std::ranges::find_if(
        rest_, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; });
    const std::string_view word(rest_.begin(), end);
    rest_.remove_prefix(word.size());
    if (word.empty()) return Size::unknown();
    std::int64_t number = 0;
    const auto read = std::from_chars(word.data(), word.data() + word.size(), number);
    return read.ec == std::errc{} && read.ptr == word.data() + word.size() ? number
                                                                           : look_up_(word);
  }

  std::string_view rest_;
  const std::function<Size(std::string_view)>& look_up_;
};

}  // namespace

std::string format_as(Size size) {
  if (size.is_constant()) return std::to_string(size.offset());
  if (!size.is_known()) return "?";
  // "a - b" is easier to read than "-b + a".
  auto terms = size.polynomial()->terms;
  std::ranges::stable_partition(terms, [](const Term& term) { return term.coefficient > 0; });
  std::string text;
  for (const Term& term : terms) {
    const bool leads_with_minus = text.empty() && term.coefficient < 0;
    if (leads_with_minus) text = "-";
    if (!text.empty() && !leads_with_minus) text += term.coefficient < 0 ? " - " : " + ";
    const bool has_number = std::abs(term.coefficient) != 1;
    if (has_number) text += fmt::format("{}*", std::abs(term.coefficient));
    for (std::size_t i = 0; i < term.atoms.size(); ++i) {
      if (i > 0) text += '*';
      text += atom_text(*term.atoms[i], has_number || leads_with_minus || term.atoms.size() > 1);
    }
  }
  if (size.offset() == 0) return text;
  return fmt::format("{} {} {}", text, size.offset() < 0 ? '-' : '+', std::abs(size.offset()));
}

Size parse_size(std::string_view text, const std::function<Size(std::string_view)>& look_up) {
  constexpr std::size_t max_length = 200;  // which also bounds the parser's depth
  return text.size() > max_length ? Size::unknown() : SizeParser(text, look_up).whole();
}

}  // namespace onnx_fix::sizes
