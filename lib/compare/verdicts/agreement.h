#pragma once

#include <set>
#include <string>
#include <vector>

#include "lib/compare/trial.h"
#include "lib/compare/verdicts/verdict.h"

namespace onnx_fix::verify {

/// Compares the tested model with the original, if there is one, and says in the verdict's details
/// what holds for each output. Call it only once the expected values have matched. Returns a
/// sentence for each value that changed although no repair should have changed it. Throws Error if
/// the original is needed and did not finish.
std::vector<std::string> judge_agreement(const Trial& trial,
                                         const std::set<std::string>& corrected_values,
                                         Tolerance tolerance, Verdict& verdict);

/// Whether the value has elements, and all are NaN on every set that ran. NaN equals NaN, so it
/// means nothing that such a value agrees.
bool is_always_nan(const std::string& name, const Execution& execution);

}  // namespace onnx_fix::verify
