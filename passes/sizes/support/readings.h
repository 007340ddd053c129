#pragma once

#include <optional>
#include <vector>

#include "passes/sizes/support/example.h"

// Where a dynamic axis goes in a Reshape. A tensor is seen as a list of factors, outermost first:
// [5, 2*batch, 4] may be 5, batch, 2, 4. A Reshape keeps that list and only regroups it.

namespace onnx_fix::passes {

/// The factors of each axis of `dims`. Nothing if the factors cannot be grouped that way.
std::optional<std::vector<sizes::Dims>> group_factors(const sizes::Dims& factors,
                                                      const sizes::Dims& dims,
                                                      const Example& example);

/// The readings of a Reshape, which are the shapes that it may have been meant to have, the
/// likeliest first. `target` is its shape operand, without zeros that copy a size. There are
/// several only where a size was 1, and none where constants cut a dynamic axis in two.
std::vector<sizes::Dims> read_reshape(const sizes::Dims& from, const sizes::Dims& factors,
                                      const sizes::Dims& target, const Example& example);

}  // namespace onnx_fix::passes
