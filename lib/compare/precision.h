#pragma once

#include <cstdint>
#include <string_view>

#include "lib/graph/model.h"

namespace onnx_fix::verify {

/// The coarsest form in which a model holds its numbers, from fine to coarse.
enum class Precision : std::uint8_t { full, float16, bfloat16, int8, int4 };
std::string_view format_as(Precision precision);

/// Which quantisation makes a model lossy. A lone QuantizeLinear may be what the model is meant to
/// compute, and must then be exact.
enum class Quantised : std::uint8_t { nothing, weights, anything };
Precision precision_of(const Model& model, Quantised counts);

/// The signal-to-noise ratios, in decibels, below which more than rounding is at work.
struct SnrBounds {
  double output = 0;
  /// For one layer, given exact inputs.
  double layer = 0;
};
SnrBounds bounds_of(Precision precision);

}  // namespace onnx_fix::verify
