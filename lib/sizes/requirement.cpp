#include "lib/sizes/requirement.h"

#include <fmt/format.h>

namespace onnx_fix::sizes {

std::optional<bool> Requirement::holds(const Assignment& values) const {
  const auto a = left.evaluate(values);
  const auto b = right.evaluate(values);
  if (!a || !b) return std::nullopt;
  switch (kind) {
    case Kind::equal:
      return a == b;
    case Kind::broadcast:
      return a == b || a == 1 || b == 1;
    case Kind::multiple:
      return exact_quotient(*a, *b).has_value();
    case Kind::at_least:
      return a >= b;
  }
  return std::nullopt;
}

bool Requirement::is_impossible() const {
  if (const auto verdict = holds({})) return !*verdict;
  const Size difference = left - right;
  if (kind == Kind::at_least) return difference.upper() < 0;
  const bool differ = difference.lower() > 0 || difference.upper() < 0;
  if (kind == Kind::broadcast) return differ && left.lower() > 1 && right.lower() > 1;
  return kind == Kind::equal && differ;
}

bool Requirement::is_pin() const {
  if (kind != Kind::equal && kind != Kind::broadcast) return false;
  if (!right.is_constant() || left.is_constant() || !left.follows_from_inputs()) return false;
  // min(n, 5) == 5 asks for a least size, and n%4 == 0 for a multiple.
  Assignment large;
  for (const Atom* symbol : left.symbols()) large[symbol] = 1 << 12;
  const auto before = left.evaluate(large);
  for (auto& [symbol, value] : large) value *= 2;
  return before < left.evaluate(large);
}

std::string format_as(const Requirement& requirement) {
  const std::string_view relation = requirement.kind == Requirement::Kind::multiple
                                        ? "a multiple of "
                                    : requirement.kind == Requirement::Kind::at_least ? "at least "
                                                                                      : "";
  return fmt::format("{} to be {}{}", requirement.left, relation, requirement.right);
}

std::optional<std::int64_t> least_reaching(Size size, std::int64_t goal) {
  if (size.symbols().size() != 1) return std::nullopt;
  const Atom* symbol = size.symbols().front();
  const auto reaches = [&](std::int64_t value) { return size.evaluate({{symbol, value}}) >= goal; };
  constexpr std::int64_t limit = 1 << 28;
  std::int64_t low = symbol->least - 1;
  std::int64_t high = symbol->least;
  for (; !reaches(high); high = 2 * high + 1) {
    if (high > limit) return std::nullopt;
    low = high;
  }
  while (high - low > 1) {
    const std::int64_t middle = low + (high - low) / 2;
    (reaches(middle) ? high : low) = middle;
  }
  return high;
}

}  // namespace onnx_fix::sizes
