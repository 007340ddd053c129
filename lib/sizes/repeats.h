#pragma once

#include <cstddef>

#include "lib/sizes/inference.h"

namespace onnx_fix::sizes {

/// Whether all slices of the value along an axis are known to be equal, as after an Expand. Stored
/// tensors of any size are compared as they stream by.
bool repeats_along(const Inference& inference, Value value, std::size_t axis);

}  // namespace onnx_fix::sizes
