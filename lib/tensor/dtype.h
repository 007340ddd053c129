#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace onnx_fix {

/// Element types, numbered as in TensorProto.DataType.
enum class DType : std::uint8_t {
  unknown = 0,
  float32,
  uint8,
  int8,
  uint16,
  int16,
  int32,
  int64,
  string,
  boolean,
  float16,
  float64,
  uint32,
  uint64,
  complex64,
  complex128,
  bfloat16,
  float8e4m3fn,
  float8e4m3fnuz,
  float8e5m2,
  float8e5m2fnuz,
  uint4,
  int4,
  float4e2m1,
  float8e8m0,
  uint2,
  int2,
  float6e2m3,
  float6e3m2,
};

/// NumPy's and PyTorch's spelling: "float32", "bool". fmt prints a DType through it.
std::string_view format_as(DType dtype);
/// Takes that spelling, ONNX's ("float", "double") and PyTorch's aliases ("half", "long").
std::optional<DType> parse_dtype(std::string_view name);
/// `unknown` for a number that ONNX does not define.
DType dtype_from_onnx(std::int64_t number);

/// Bits that one element takes in raw data; 0 for strings.
int bit_width(DType dtype);
bool is_float(DType dtype);
/// float16 or bfloat16.
bool is_half(DType dtype);
/// Signed or unsigned; not bool.
bool is_integer(DType dtype);
bool is_unsigned(DType dtype);
bool is_complex(DType dtype);
/// Whether it is bool, an integer of 8 bits or more, or a float of 16 or more. These are the types
/// that onnx-fix can read and compute in.
bool is_ordinary(DType dtype);
/// Whether every value of `narrow` is also a value of `wide`.
bool holds_exactly(DType wide, DType narrow);

}  // namespace onnx_fix
