#pragma once

#include <optional>
#include <vector>

#include "lib/data/interface.h"
#include "lib/graph/model.h"
#include "lib/inputs/input_shapes.h"

namespace onnx_fix::verify {

struct SizedModel {
  const Model& model;
  const Interface& interface;
};

/// Distinct shapes for all inputs, at least one. The dynamic sizes are unequal and include 1, as
/// far as the model's constraints and the `given` shapes allow. One choice has sizes at which the
/// `original` runs. Throws Error if a given shape does not fit.
std::vector<InputShapes> choose_input_shapes(SizedModel tested, std::optional<SizedModel> original,
                                             const InputShapes& given);

/// Makes the dynamic sizes along each axis equal to that of the first input, or of a `given` one.
InputShapes with_equal_sizes(InputShapes shapes, const Interface& interface,
                             const InputShapes& given);

}  // namespace onnx_fix::verify
