// Bounds come from intervals. Those alone cannot see that n - 4*(n//4) is small, or that
// max(a, b) - a is not negative, so the newest atom is also replaced by what bounds it.

#include <algorithm>
#include <cmath>
#include <limits>

#include "lib/sizes/detail/algebra.h"

namespace onnx_fix::sizes {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
/// Each minimum or maximum that is replaced doubles the work.
constexpr int max_replacements = 5;

struct Interval {
  double lower = -infinity;
  double upper = infinity;
};

Interval operator*(Interval a, Interval b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [least, most] = std::minmax({times(a.lower, b.lower), times(a.lower, b.upper),
                                          times(a.upper, b.lower), times(a.upper, b.upper)});
  return {least, most};
}

Interval interval_of(const Atom& atom) {
  if (atom.is_symbol()) return {static_cast<double>(atom.least), infinity};
  const Interval a{atom.left.lower(), atom.left.upper()};
  const Interval b{atom.right.lower(), atom.right.upper()};
  if (atom.kind == Atom::Kind::min) return {std::min(a.lower, b.lower), std::min(a.upper, b.upper)};
  if (atom.kind == Atom::Kind::max) return {std::max(a.lower, b.lower), std::max(a.upper, b.upper)};
  if (atom.right.is_constant())
    return {std::floor(a.lower / b.lower), std::floor(a.upper / b.lower)};
  if (b.lower < 0) return {};
  return {std::min(a.lower, 0.0), std::max(a.upper, 0.0)};
}

double lower_by_intervals(Size size) {
  auto total = static_cast<double>(size.offset());
  for (const Term& term : size.polynomial()->terms) {
    Interval part{static_cast<double>(term.coefficient), static_cast<double>(term.coefficient)};
    for (const Atom* atom : term.atoms) part = part * interval_of(*atom);
    total += part.lower;
  }
  return total;
}

/// The term that is a multiple of the newest atom with operands.
const Term* term_to_replace(const Polynomial& polynomial) {
  const Term* newest = nullptr;
  for (const Term& term : polynomial.terms) {
    const Atom& atom = *term.atoms.front();
    if (term.atoms.size() > 1 || atom.is_symbol()) continue;
    if (atom.kind == Atom::Kind::floor_divide && !atom.right.is_constant()) continue;
    if (newest == nullptr || newest->atoms.front()->id < atom.id) newest = &term;
  }
  return newest;
}

double lower_bound(Size size, int replacements) {
  if (size.is_constant()) return static_cast<double>(size.offset());
  if (!size.is_known()) return -infinity;
  const double plain = lower_by_intervals(size);
  const Term* term = term_to_replace(*size.polynomial());
  if (term == nullptr || replacements == 0 || size.polynomial()->terms.size() == 1) return plain;

  const Atom& atom = *term->atoms.front();
  const Size rest = size - size_of(*term);
  const bool is_added = term->coefficient > 0;
  if (atom.kind == Atom::Kind::floor_divide) {
    // x - (n - 1) <= n*(x//n) <= x
    const Size bound = is_added ? atom.left - (atom.right - 1) : atom.left;
    const double scaled =
        lower_bound(rest * atom.right + bound * term->coefficient, replacements - 1);
    return std::max(plain, std::ceil(scaled / static_cast<double>(atom.right.offset())));
  }
  const double with_left = lower_bound(rest + atom.left * term->coefficient, replacements - 1);
  const double with_right = lower_bound(rest + atom.right * term->coefficient, replacements - 1);
  const bool both_hold = is_added == (atom.kind == Atom::Kind::max);
  return std::max(plain,
                  both_hold ? std::max(with_left, with_right) : std::min(with_left, with_right));
}

Interval bounds_of(Size size) {
  const auto offset = static_cast<double>(size.offset());
  if (size.is_constant()) return {offset, offset};
  if (!size.is_known()) return {};
  const Polynomial& polynomial = *size.polynomial();
  if (polynomial.epoch != polynomial.algebra->epoch()) {
    const Size bare(&polynomial, 0);
    polynomial.lower = lower_bound(bare, max_replacements);
    polynomial.upper = -lower_bound(-bare, max_replacements);
    polynomial.epoch = polynomial.algebra->epoch();
  }
  return {polynomial.lower + offset, polynomial.upper + offset};
}

}  // namespace

double Size::lower() const { return bounds_of(*this).lower; }
double Size::upper() const { return bounds_of(*this).upper; }

}  // namespace onnx_fix::sizes
