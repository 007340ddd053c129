#pragma once

#include <memory>
#include <vector>

#include "apps/onnx-fix/attempt.h"

namespace onnx_fix::cli {

struct MeasuredRepair {
  /// Staged if its verification passed.
  Attempt attempt;
  /// What is known of the runtime, with a defect that could not be mended.
  std::vector<verify::Lesson> lessons;
  /// Of the defect that remains, or else of the first that was mended. May be null.
  std::shared_ptr<const verify::Reproducer> reproducer;
};

/// Verifies the attempt. What fails in the target's runtime becomes an objection, and the rules run
/// again, until the model agrees with ONNX Runtime there or nothing is left to try.
MeasuredRepair verify_and_mend(Attempt first, const Job& job, const Options& options,
                               StepTimer& timer);

}  // namespace onnx_fix::cli
