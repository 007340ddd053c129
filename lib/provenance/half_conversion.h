#pragma once

#include "lib/graph/model.h"

namespace onnx_fix::torch {

/// Whether a converter to half precision put this Cast in.
bool is_converters_cast(Node node);

/// Whether the model shows that it was converted to half precision after its export. The types in
/// its recorded calls are then out of date.
bool was_converted_to_half(const Model& model);
/// Whether the model shows that its float16 values were float16 in PyTorch too. A model may show
/// neither.
bool was_exported_in_half(const Model& model);

}  // namespace onnx_fix::torch
