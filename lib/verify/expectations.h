#pragma once

#include <vector>

#include "lib/report/report.h"
#include "lib/verify/trial.h"

namespace onnx_fix::verify {

struct Expectations {
  /// One for each node that is the first to differ from the expected values of some set.
  std::vector<Finding> findings;
  /// One for each set.
  std::vector<report::Verification::Run> runs;
};

Expectations judge_expectations(const RunnableModel& tested, const Trial& trial,
                                Tolerance tolerance);

}  // namespace onnx_fix::verify
