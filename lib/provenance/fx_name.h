#pragma once

#include <string_view>

namespace onnx_fix::torch {

/// An FX name without the number that makes it unique: "sum" for "sum_12".
std::string_view name_stem(std::string_view name);

/// Whether FX gives this name to a change of type, be it the user's or the exporter's.
bool names_conversion(std::string_view name);

/// Whether it names a conversion that the exporter's type promotion put in.
bool names_promotion(std::string_view name);

}  // namespace onnx_fix::torch
