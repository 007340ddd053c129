#pragma once

#include <optional>
#include <set>
#include <string>

#include "lib/compare/settings.h"
#include "lib/compare/trial.h"
#include "lib/compare/verdicts/verdict.h"

namespace onnx_fix::verify {

struct Repair {
  std::string original_path;
  std::string repaired_path;
  bool changed = false;
  /// The values of the main graph, outputs included, that are meant to differ from the original's.
  std::set<std::string> corrected_values;
};

/// Runs models in ONNX Runtime, and then in the target's runtime if that is installed. It keeps
/// that runtime's process from one verdict to the next.
class Verifier {
 public:
  explicit Verifier(VerifySettings settings);

  /// Runs a model as it is.
  Verdict verify_model(const std::string& path);
  /// Runs the repaired model, and the original beside it.
  Verdict verify_repair(const Repair& repair);
  /// Runs two files, and looks for the first value of the second that departs from the first's.
  Verdict compare_files(const std::string& reference, const std::string& tested);

  [[nodiscard]] bool has_used_up_runs() const {
    return target_ && target_->executions() >= most_executions;
  }

 private:
  /// Gives the status `not_run` if `reach` throws Error.
  Verdict guarded(const std::function<Verdict()>& reach);
  /// `judge` gives the verdict in ONNX Runtime.
  Verdict with_target(const Trial& trial, const std::function<Verdict()>& judge);

  VerifySettings settings_;
  Runner onnxruntime_;
  std::optional<Runner> target_;
};

}  // namespace onnx_fix::verify
