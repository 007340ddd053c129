#pragma once

#include "lib/graph/model.h"

namespace onnx_fix::torch {

/// Whether the model shows that it was converted to half precision after its export. The types in
/// its recorded calls are then out of date.
bool was_converted_to_half(const Model& model);

}  // namespace onnx_fix::torch
