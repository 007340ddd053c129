#pragma once

#include "lib/graph/model.h"

namespace onnx_fix {

/// Whether ONNX's checker and its strict inference both pass the model as it now is. It costs a
/// copy of the model.
bool onnx_accepts(Model& model);

}  // namespace onnx_fix
