#include "lib/tensor/floats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace onnx_fix {
namespace {

double round_to_format(double number, int digits, int min_exponent, double largest) {
  if (!std::isfinite(number)) return number;
  int exponent = 0;
  std::frexp(number, &exponent);
  const int step = std::max(exponent, min_exponent) - digits;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(number, -step)), step);
  if (std::abs(rounded) <= largest) return rounded;
  return std::copysign(std::numeric_limits<double>::infinity(), number);
}

double from_float16(std::uint64_t bits) {
  const auto exponent = static_cast<int>((bits >> 10U) & 0x1FU);
  const auto fraction = static_cast<double>(bits & 0x3FFU);
  double size = std::ldexp(exponent == 0 ? fraction : fraction + 1024, std::max(exponent, 1) - 25);
  if (exponent == 0x1F) size = fraction == 0 ? std::numeric_limits<double>::infinity() : NAN;
  return (bits & 0x8000U) != 0 ? -size : size;
}

// The number is already rounded to float16.
std::uint64_t to_float16(double number) {
  const std::uint64_t sign = std::signbit(number) ? 0x8000 : 0;
  const double size = std::abs(number);
  if (std::isnan(number)) return 0x7E00;
  if (size > 65504) return sign | 0x7C00U;
  const int exponent = size < 0x1p-14 ? -14 : std::ilogb(size);
  return sign | ((static_cast<std::uint64_t>(exponent + 14) << 10U) +
                 static_cast<std::uint64_t>(std::ldexp(size, 10 - exponent)));
}

}  // namespace

double round_float(double number, DType dtype) {
  switch (dtype) {
    case DType::float16:
      return round_to_format(number, 11, -13, 65504.0);
    case DType::bfloat16:
      return round_to_format(number, 8, -125, 0x1.FEp127);
    case DType::float32:
      return round_to_format(number, 24, -125, std::numeric_limits<float>::max());
    default:
      return number;
  }
}

double decode_float(std::uint64_t bits, DType dtype) {
  if (dtype == DType::float16) return from_float16(bits);
  if (dtype == DType::float64) return std::bit_cast<double>(bits);
  // bfloat16 is the top half of a float32.
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits << (32 - bit_width(dtype))));
}

std::uint64_t encode_float(double number, DType dtype) {
  // Processors differ in the sign of the NaN that they compute.
  const double rounded = std::isnan(number) ? std::abs(number) : round_float(number, dtype);
  if (dtype == DType::float16) return to_float16(rounded);
  if (dtype == DType::float64) return std::bit_cast<std::uint64_t>(rounded);
  return std::bit_cast<std::uint32_t>(static_cast<float>(rounded)) >> (32 - bit_width(dtype));
}

}  // namespace onnx_fix
