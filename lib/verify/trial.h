#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lib/verify/runnable_model.h"

namespace onnx_fix::verify {

/// A model on some inputs, and on the same inputs the original that it was repaired from.
struct Trial {
  std::vector<DataSet> sets;
  bool is_generated = false;
  Execution tested;
  std::optional<Execution> original;
  /// Inner values that both models should compute alike, since a repair that changes results reads
  /// them and none reaches them.
  std::vector<std::string> untouched_values;

  [[nodiscard]] bool original_ran(std::size_t set) const { return original && original->ran(set); }
};

/// Runs on the test data, or else on generated inputs. `original` may be null. Throws Error if the
/// data does not fit, or if `tested` does not finish in time.
Trial run_trial(const RunnableModel& tested, const RunnableModel* original,
                const std::set<std::string>& corrected_values, const VerifySettings& settings);

/// The advice for a model that ran out of time.
std::string too_slow(std::string_view model, const VerifySettings& settings);

}  // namespace onnx_fix::verify
