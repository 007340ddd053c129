#pragma once

#include <vector>

#include "lib/compare/settings.h"
#include "lib/compare/trial.h"
#include "lib/rewrite/finding.h"

namespace onnx_fix::verify {

/// The findings for a tested model that did not load, or failed on some sets. `original` is what
/// messages call the other model. Throws Error if it ran on none, and the generated integers may be
/// to blame.
std::vector<Finding> find_failures(const Trial& trial, std::string_view original = "the original",
                                   std::string_view tested = "the repaired model");

/// Where rounding to float16 makes an output NaN or infinite that is finite without it.
std::vector<Finding> find_overflow(const Trial& trial);

/// A finding if every output is all NaN, at the node that first computes nothing else.
std::vector<Finding> find_all_nan(const Trial& trial);

}  // namespace onnx_fix::verify
