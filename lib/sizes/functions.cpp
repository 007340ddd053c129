// Floor division, minimum and maximum in their canonical forms, and what is built from them.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "lib/sizes/detail/algebra.h"

namespace onnx_fix::sizes {
namespace {

/// `a` must not be a constant, and the divisor must be at least 2.
Size divide_by_number(Size a, std::int64_t divisor) {
  Algebra& algebra = *a.polynomial()->algebra;
  std::vector<Term> whole;
  std::vector<Term> parts;
  std::int64_t common = divisor;
  for (const Term& term : a.polynomial()->terms) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.atoms});
    } else {
      parts.push_back(term);
      common = std::gcd(common, term.coefficient);
    }
  }
  const std::int64_t carried = floor_of(a.offset(), divisor);
  const Size outside = algebra.sum(std::move(whole), carried);
  if (parts.empty()) return outside;

  for (Term& term : parts) term.coefficient /= common;
  const Size inside = algebra.sum(parts, (a.offset() - carried * divisor) / common);
  divisor /= common;
  if (!inside.is_known()) return inside;
  if (parts.front().coefficient < 0) return outside - floor_divide(divisor - 1 - inside, divisor);
  // (x//m + k)//n is (x + k*m)//(m*n).
  const Atom* nested = Size(inside.polynomial(), 0).atom();
  if (nested != nullptr && nested->kind == Atom::Kind::floor_divide &&
      nested->right.is_constant()) {
    return outside +
           floor_divide(nested->left + nested->right * inside.offset(), nested->right * divisor);
  }
  const double least = std::floor(inside.lower() / static_cast<double>(divisor));
  if (std::abs(least) < 1e15 && least == std::floor(inside.upper() / static_cast<double>(divisor)))
    return outside + static_cast<std::int64_t>(least);
  return outside + algebra.apply(Atom::Kind::floor_divide, inside, divisor);
}

/// Any order will do, as long as the same model always gives the same one.
bool is_written_first(Size a, Size b) {
  if (a.is_constant() || b.is_constant()) return b.is_constant();
  const Size difference = a - b;
  return difference.is_known() && difference.polynomial()->terms.front().coefficient > 0;
}

Size extreme(Atom::Kind kind, Size a, Size b) {
  if (!a.is_known() || !b.is_known()) return Size::unknown();
  const bool is_max = kind == Atom::Kind::max;
  if (a.polynomial() == b.polynomial()) return (a.offset() > b.offset()) == is_max ? a : b;
  // Exporters write the greatest integer for "no limit".
  constexpr std::int64_t limitless = std::int64_t{1} << 31;
  for (const auto& [number, other] : {std::pair(a, b), std::pair(b, a)}) {
    if (number.is_constant() &&
        (number.offset() >= limitless - 1 || number.offset() < 2 - limitless))
      return (number.offset() > 0) == is_max ? number : other;
  }
  const Size difference = a - b;
  if (difference.lower() >= 0) return is_max ? a : b;
  if (difference.upper() <= 0) return is_max ? b : a;
  if (!is_written_first(a, b)) std::swap(a, b);
  // Without an offset of its own, max(n - 1, 2) and max(n, 3) - 1 are one expression.
  const Size moved = b - a.offset();
  if (a.is_constant() || !moved.is_known()) return Size::unknown();
  return a.polynomial()->algebra->apply(kind, Size(a.polynomial(), 0), moved) + a.offset();
}

Size rebuild(const Atom& atom, Size left, Size right) {
  return atom.kind == Atom::Kind::floor_divide ? floor_divide(left, right)
                                               : extreme(atom.kind, left, right);
}

}  // namespace

Size floor_divide(Size a, Size b) {
  if (!a.is_known() || !b.is_known() || b == 0) return Size::unknown();
  if (b == 1 || b == -1) return a * b;
  if (b.is_constant()) {
    if (a.is_constant()) return floor_of(a.offset(), b.offset());
    return b.offset() < 0 ? floor_divide(-a, -b) : divide_by_number(a, b.offset());
  }
  if (const auto quotient = exact_quotient(a, b)) return *quotient;
  if (a.lower() >= 0 && (b - a).lower() >= 1) return 0;
  if (const auto quotient = exact_quotient(a + 1, b); quotient && b.lower() >= 1)
    return *quotient - 1;
  return b.polynomial()->algebra->apply(Atom::Kind::floor_divide, a, b);
}

Size ceil_divide(Size a, Size b) {
  if (const auto quotient = exact_quotient(a, b)) return *quotient;
  return b.lower() >= 0 ? floor_divide(a + b - 1, b) : -floor_divide(-a, b);
}

Size truncating_divide(Size a, Size b) {
  if (const auto quotient = exact_quotient(a, b)) return *quotient;
  if (b.upper() < 0) return -truncating_divide(a, -b);
  if (b.lower() < 0) return Size::unknown();
  return floor_divide(max(a, 0), b) - floor_divide(max(-a, 0), b);
}

Size min(Size a, Size b) { return extreme(Atom::Kind::min, a, b); }
Size max(Size a, Size b) { return extreme(Atom::Kind::max, a, b); }

Size is_less(Size a, Size b) {
  if (a.is_constant() && b.is_constant()) return a.offset() < b.offset() ? 1 : 0;
  return min(max(b - a, 0), 1);
}

Size is_equal(Size a, Size b) { return 1 - is_less(a, b) - is_less(b, a); }

Size choose(Size condition, Size a, Size b) {
  if (condition.is_constant()) return condition == 0 ? b : a;
  return b + condition * (a - b);
}

Size Size::substitute(const Assignment& values) const {
  const auto has_value = [&](const Atom* symbol) { return values.contains(symbol); };
  if (std::ranges::none_of(symbols(), has_value)) return *this;
  Size total = offset_;
  for (const Term& term : polynomial_->terms) {
    Size part = term.coefficient;
    for (const Atom* atom : term.atoms) {
      if (!atom->is_symbol()) {
        part = part * rebuild(*atom, atom->left.substitute(values), atom->right.substitute(values));
      } else {
        part = part * (has_value(atom) ? Size(values.at(atom)) : size_of(atom));
      }
    }
    total = total + part;
  }
  return total;
}

std::optional<std::int64_t> Size::evaluate(const Assignment& values) const {
  const auto has_value = [&](const Atom* symbol) { return values.contains(symbol); };
  return std::ranges::all_of(symbols(), has_value) ? substitute(values).constant() : std::nullopt;
}

}  // namespace onnx_fix::sizes
