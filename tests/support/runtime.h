#pragma once

#include <optional>
#include <string>

#include "tests/support/array.h"

namespace onnx_fix::testing {

/// ONNX Runtime's optimizer fuses formulas, and so may hide how they round.
enum class Optimizer : bool { off, on };

/// Runs a model file in ONNX Runtime on the CPU, on one thread. Throws if it does not load, fails
/// or crashes.
Arrays run_model(const std::string& path, const Arrays& feeds, Optimizer optimizer = Optimizer::on);

/// Empty if the model gives `want`, else what went wrong.
std::string run_failure(const std::string& path, const Arrays& feeds, const Arrays& want,
                        std::optional<double> tolerance = {}, Optimizer optimizer = Optimizer::on);

}  // namespace onnx_fix::testing
