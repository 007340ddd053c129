#pragma once

#include <span>
#include <string>
#include <vector>

#include "lib/report/report.h"

namespace onnx_fix::report {

/// How far a run looked, so that exit status 0 is not taken for proof. The texts are phrases.
struct Coverage {
  std::vector<std::string> checked;
  std::vector<std::string> not_checked;
  /// The one step that would check more. May be empty.
  std::string next_step;
};

/// Of those among the files that did not fail. A phrase that holds only for some says how many.
Coverage coverage_of(std::span<const FileReport> files, const Report& report);

/// "Checked: …", "Not checked: …" and "Next: …", for the whole run.
std::vector<std::string> coverage_lines(const Report& report);

}  // namespace onnx_fix::report
