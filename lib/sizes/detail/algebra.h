#pragma once

#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <deque>
#include <string>
#include <tuple>
#include <vector>

#include "lib/sizes/size.h"

namespace onnx_fix::sizes {

/// Owns and interns the expressions of one inference.
class Algebra {
 public:
  Size symbol(Atom::Kind kind, std::string name, std::int64_t least);
  /// A floor division, minimum or maximum, as it is given.
  Size apply(Atom::Kind kind, Size left, Size right);
  /// Sorts the terms and gathers those that are alike.
  Size sum(std::vector<Term> terms, std::int64_t offset);

  /// Notes that the model runs only where the symbol is at least this.
  void raise_least(const Atom* symbol, std::int64_t least);
  /// Counts those changes, each of which outdates the cached bounds.
  [[nodiscard]] int epoch() const { return epoch_; }

 private:
  Atom& new_atom(Atom::Kind kind);

  using Operand = std::pair<const Polynomial*, std::int64_t>;
  std::deque<Atom> atoms_;
  absl::node_hash_map<std::tuple<Atom::Kind, Operand, Operand>, const Atom*> applied_;
  absl::node_hash_map<std::vector<std::int64_t>, Polynomial> polynomials_;
  int epoch_ = 0;
};

/// Python's `a // b`. The divisor is neither 0 nor -1.
inline std::int64_t floor_of(std::int64_t a, std::int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

inline Size size_of(const Term& term) { return term.atoms.front()->algebra->sum({term}, 0); }

}  // namespace onnx_fix::sizes
