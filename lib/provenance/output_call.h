#pragma once

#include <string_view>

#include "lib/graph/graph.h"

namespace onnx_fix::torch {

/// What the graph's signature calls this output; empty if the value is none, or nothing is
/// recorded.
std::string_view fx_output_name(Value output);

/// The value's producer, past the Identity that the exporter adds to return one value twice.
Node node_of_call(Value value);

}  // namespace onnx_fix::torch
