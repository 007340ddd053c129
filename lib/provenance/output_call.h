#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix::torch {

/// The value's producer, past the Identity that the exporter adds to return one value twice.
Node node_of_call(Value value);

}  // namespace onnx_fix::torch
