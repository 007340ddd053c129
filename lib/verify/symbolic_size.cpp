#include "lib/verify/symbolic_size.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <memory>

namespace onnx_fix::verify {
namespace {

/// Works in doubles, so that nothing overflows and NaN can stand for a failure.
class SizeParser {
 public:
  SizeParser(std::string_view text, const std::function<std::int64_t(std::string_view)>& names)
      : text_(text), size_of_name_(names) {}

  double whole() {
    const double value = sum();
    return text_.empty() ? value : std::nan("");
  }

 private:
  bool take(std::string_view token) {
    while (text_.starts_with(' ')) text_.remove_prefix(1);
    if (!text_.starts_with(token)) return false;
    text_.remove_prefix(token.size());
    return true;
  }

  double sum() {
    for (double value = product();;) {
      const double sign = take("+") ? 1 : take("-") ? -1 : 0;
      if (sign == 0) return value;
      value += sign * product();
    }
  }

  double product() {
    for (double value = factor();;) {
      if (take("*")) {
        value *= factor();
      } else if (take("//")) {
        const double divisor = factor();
        value = divisor == 0 ? std::nan("") : std::floor(value / divisor);
      } else {
        return value;
      }
    }
  }

  double factor() {
    if (take("(")) {
      const double value = sum();
      return take(")") ? value : std::nan("");
    }
    const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const std::string_view word(text_.begin(), std::ranges::find_if_not(text_, is_word));
    if (word.empty()) return std::nan("");
    text_.remove_prefix(word.size());
    std::int64_t number = 0;
    const auto parsed = std::from_chars(word.data(), word.data() + word.size(), number);
    const bool is_number = parsed.ptr == std::to_address(word.end());
    return static_cast<double>(is_number ? number : size_of_name_(word));
  }

  std::string_view text_;
  const std::function<std::int64_t(std::string_view)>& size_of_name_;
};

}  // namespace

std::optional<std::int64_t> evaluate_size(
    std::string_view expression,
    const std::function<std::int64_t(std::string_view)>& size_of_name) {
  constexpr std::size_t longest = 200;  // which bounds the recursion
  if (expression.size() > longest) return std::nullopt;
  const double size = SizeParser(expression, size_of_name).whole();
  if (size >= 0 && size < 0x1p31) return static_cast<std::int64_t>(size);
  return std::nullopt;
}

}  // namespace onnx_fix::verify
