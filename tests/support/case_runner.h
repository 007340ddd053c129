#pragma once

#include <string>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/rule_case.h"

// Runs the real binary on the model of a rule case, and reads its report.

namespace onnx_fix::testing {

struct ReportedFinding {
  std::string rule;
  bool fixed = false;
  bool changes_results = false;
  std::string node;
  std::string message;
  std::string hint;
  bool operator==(const ReportedFinding&) const = default;
};

struct Repair {
  int exit = 0;
  std::vector<ReportedFinding> findings;
  /// As a case's `findings` section has them.
  std::string text;
};

/// Writes the model and the files beside it, and returns the path of `model.onnx`.
std::string write_case(const RuleCase& rule_case, const TempDir& folder);

Repair repair(const TempDir& folder, const std::string& input, const std::string& output,
              const std::vector<std::string>& flags);

/// Makes each case a test of its own, named <rule-name>/<what-it-shows>.
bool register_cases(void (*check)(const RuleCase&));

}  // namespace onnx_fix::testing
