#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lib/compare/settings.h"
#include "lib/compare/side.h"

namespace onnx_fix::verify {

/// A model in ONNX Runtime on some inputs, and on the same inputs the one that it was made from.
struct Trial {
  std::vector<DataSet> sets;
  bool is_generated = false;
  Results tested;
  std::optional<Results> original;
  /// Inner values that both models should compute alike, since a correction reads them and none
  /// reaches them.
  std::vector<std::string> untouched_values;

  [[nodiscard]] bool original_ran(std::size_t set) const { return original && original->ran(set); }
  /// "generated inputs (x float32[3, 5]; x float32[1, 1])", or the name of the test data.
  [[nodiscard]] std::string describe(const std::vector<std::size_t>& chosen) const;
};

/// Runs on the test data, or else on generated inputs. `original` may be null. Throws Error if the
/// data does not fit, or if `tested` does not finish in time.
Trial run_trial(const Side& tested, const Side* original,
                const std::set<std::string>& corrected_values, const VerifySettings& settings);

}  // namespace onnx_fix::verify
