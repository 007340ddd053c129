#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "lib/compare/difference.h"
#include "lib/compare/precision.h"
#include "lib/compare/side.h"

// The one comparison, of any two sides on the same inputs.

namespace onnx_fix::verify {

struct Criteria {
  Tolerance tolerance;
  /// Unless the user has set a tolerance, a lossy model also passes by its signal-to-noise ratio.
  Precision precision = Precision::full;
  /// Whether `want` holds the sets' expected values, so that their allowances apply.
  bool is_expected = false;
  /// Generated inputs may lie outside a function's domain, and runtimes differ in what they make of
  /// NaN. This excuses the elements for which `want` has no finite number.
  bool excuses_non_finite = false;
  /// Whether a float of another width may stand for the one that is wanted.
  bool converts_floats = false;

  [[nodiscard]] bool accepts(const Difference& difference) const;
  /// The signal-to-noise ratio that an output needs, if that decides.
  [[nodiscard]] std::optional<double> min_snr_db() const;
};

/// A value that both sides gave.
struct ComparedValue {
  std::string name;
  /// It depends on random numbers, and was not compared.
  bool is_random = false;
  /// By the position of the set.
  std::map<std::size_t, Difference> differences;
  std::set<std::size_t> departing_sets;

  [[nodiscard]] Difference overall() const;
};

struct Comparison {
  /// In the order in which the tested model computes them.
  std::vector<ComparedValue> values;

  [[nodiscard]] const ComparedValue* find(const std::string& name) const;
  /// The values that depart on that set, in order.
  [[nodiscard]] std::vector<const ComparedValue*> departing(std::size_t set) const;
};

/// Compares the values of the same name, on the sets that both sides ran.
Comparison compare(const Results& want, const Results& got, std::span<const DataSet> sets,
                   const Criteria& criteria);

}  // namespace onnx_fix::verify
