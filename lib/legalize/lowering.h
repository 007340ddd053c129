#pragma once

#include <cstdint>
#include <string_view>

#include "lib/legalize/obstacle.h"

namespace onnx_fix {

class Site;
struct Results;

/// How close a lowering's floats are to the operator's. Integers and truth values are the same.
enum class Fidelity : std::uint8_t {
  /// The same numbers.
  exact,
  /// The operator's own sums and products, in an order that ONNX leaves open. The numbers are the
  /// same wherever none of these needs rounding.
  reordered,
  /// It may miss a result that the operator gives exactly, as `41 * (1 / 41)` misses 1.
  rounds,
  /// It differs in the last digits from an operator on whose last digits no two runtimes agree.
  approximates,
};

/// One way to write an operator in terms of others. It knows no target: the legalizer sees to the
/// nodes that it builds. It holds for every input, unless it calls `Site::assume`.
struct Lowering {
  /// Separated by spaces. Empty means every operator.
  std::string_view ops;
  /// About the number of nodes that it builds. The cheapest is tried first.
  int cost = 0;
  Fidelity fidelity = Fidelity::exact;
  Results (*build)(Site&) = nullptr;
  /// For a profile's own lowering, its text.
  std::string_view function;
};

/// The most elements that a lowering writes into one constant.
inline constexpr std::int64_t max_table_size = 1 << 20;

/// From this cost on, a lowering is tried only if no other type gives the same results.
inline constexpr int last_resort = 100;

}  // namespace onnx_fix
