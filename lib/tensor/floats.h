#pragma once

#include <cstdint>

#include "lib/tensor/dtype.h"

// Numbers and their bit patterns in float16, bfloat16, float32 and float64.

namespace onnx_fix {

/// The nearest number of that type, with ties to even. A number beyond its range becomes infinite.
double round_float(double number, DType dtype);
double decode_float(std::uint64_t bits, DType dtype);
/// Rounds the number first.
std::uint64_t encode_float(double number, DType dtype);

}  // namespace onnx_fix
