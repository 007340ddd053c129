#pragma once

#include "passes/float16/widening.h"

namespace onnx_fix::passes::float16 {

using NodeTest = bool (*)(Node);

/// The nodes that PyTorch's promotion would compute in float32 after the Casts that begin a
/// region. A region goes on through any Cast that `was_float32` before the conversion, and ends
/// before a matrix product unless the author cast all its operands.
NodeSet find_regions(const Nodes& nodes, NodeTest was_float32, NodeTest begins_region);

}  // namespace onnx_fix::passes::float16
