#pragma once

#include <string>

#include "lib/io/source.h"
#include "lib/io/wire.h"

namespace onnx_fix::io {

/// Says what a file that did not load is, and what to do. `fault` is null if it is valid protobuf
/// that holds no graph.
std::string explain_not_a_model(Source& file, const Malformed* fault);

}  // namespace onnx_fix::io
