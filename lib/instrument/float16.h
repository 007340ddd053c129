#pragma once

#include <set>
#include <string>
#include <string_view>

#include "lib/graph/model.h"

// ONNX Runtime has few float16 kernels on the CPU. It computes whole stretches in float32, which
// hides overflow. These edits to a copy of the model force either float16 or float32.

namespace onnx_fix::verify {

/// The names of the float16 values that nodes compute, in any graph.
std::set<std::string> float16_values(const Model& model);

/// Makes the runtime store each of these values in its own type.
void force_rounding(onnx::ModelProto& model, const std::set<std::string>& values);

/// Replaces float16 with float32 in types, attributes and tensors. The elements of an external
/// tensor are left to the caller.
void widen_float16(onnx::ModelProto& model);
/// From float16 elements to float32 ones, both laid out as in `raw_data`.
std::string widen_float16_bytes(std::string_view bytes);

}  // namespace onnx_fix::verify
