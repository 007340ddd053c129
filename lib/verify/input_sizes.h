#pragma once

#include <vector>

#include "lib/graph/model.h"
#include "lib/verify/interface.h"
#include "lib/verify/settings.h"

namespace onnx_fix::verify {

/// Distinct shapes for all inputs, at least one. The dynamic sizes are unequal and include 1, as
/// far as the model's constraints and the `given` shapes allow. If `original` has static sizes
/// where the model has none, one choice has those. Throws Error if a given shape does not fit.
std::vector<InputShapes> choose_input_shapes(const Model& model, const Interface& interface,
                                             const Interface* original, const InputShapes& given);

}  // namespace onnx_fix::verify
