#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix {

/// Whether the value is a stored constant whose elements are in a data file.
bool is_in_data_file(Value value);

}  // namespace onnx_fix
