#include "lib/tensor/dtype.h"

#include <array>
#include <cstddef>

namespace onnx_fix {
namespace {

enum class Family : std::uint8_t { other, signed_integer, unsigned_integer, real, complex };

struct DTypeFacts {
  std::string_view name;
  std::string_view alias;
  int bits;
  Family family;
  int digits;  // binary digits that it holds exactly
  int exponent_bits;
};

// In the order of DType.
constexpr std::array<DTypeFacts, 29> dtype_facts{{
    {"unknown", "", 0, Family::other, 0, 0},
    {"float32", "float", 32, Family::real, 24, 8},
    {"uint8", "", 8, Family::unsigned_integer, 8, 0},
    {"int8", "", 8, Family::signed_integer, 7, 0},
    {"uint16", "", 16, Family::unsigned_integer, 16, 0},
    {"int16", "short", 16, Family::signed_integer, 15, 0},
    {"int32", "int", 32, Family::signed_integer, 31, 0},
    {"int64", "long", 64, Family::signed_integer, 63, 0},
    {"string", "", 0, Family::other, 0, 0},
    {"bool", "", 8, Family::other, 1, 0},
    {"float16", "half", 16, Family::real, 11, 5},
    {"float64", "double", 64, Family::real, 53, 11},
    {"uint32", "", 32, Family::unsigned_integer, 32, 0},
    {"uint64", "", 64, Family::unsigned_integer, 64, 0},
    {"complex64", "cfloat", 64, Family::complex, 24, 8},
    {"complex128", "cdouble", 128, Family::complex, 53, 11},
    {"bfloat16", "", 16, Family::real, 8, 8},
    {"float8e4m3fn", "float8_e4m3fn", 8, Family::real, 4, 4},
    {"float8e4m3fnuz", "float8_e4m3fnuz", 8, Family::real, 4, 4},
    {"float8e5m2", "float8_e5m2", 8, Family::real, 3, 5},
    {"float8e5m2fnuz", "float8_e5m2fnuz", 8, Family::real, 3, 5},
    {"uint4", "", 4, Family::unsigned_integer, 4, 0},
    {"int4", "", 4, Family::signed_integer, 3, 0},
    {"float4e2m1", "", 4, Family::real, 2, 2},
    {"float8e8m0", "float8_e8m0fnu", 8, Family::real, 1, 8},
    {"uint2", "", 2, Family::unsigned_integer, 2, 0},
    {"int2", "", 2, Family::signed_integer, 1, 0},
    {"float6e2m3", "float6_e2m3fn", 6, Family::real, 4, 2},
    {"float6e3m2", "float6_e3m2fn", 6, Family::real, 3, 3},
}};

const DTypeFacts& facts_of(DType dtype) { return dtype_facts.at(static_cast<std::size_t>(dtype)); }

}  // namespace

std::string_view format_as(DType dtype) { return facts_of(dtype).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (std::size_t i = 1; i < dtype_facts.size() && !name.empty(); ++i) {
    if (name == dtype_facts[i].name || name == dtype_facts[i].alias) return static_cast<DType>(i);
  }
  return std::nullopt;
}

DType dtype_from_onnx(std::int64_t number) {
  const bool defined = number >= 0 && static_cast<std::size_t>(number) < dtype_facts.size();
  return defined ? static_cast<DType>(number) : DType::unknown;
}

int bit_width(DType dtype) { return facts_of(dtype).bits; }
bool is_float(DType dtype) { return facts_of(dtype).family == Family::real; }
bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }
bool is_unsigned(DType dtype) { return facts_of(dtype).family == Family::unsigned_integer; }
bool is_complex(DType dtype) { return facts_of(dtype).family == Family::complex; }
bool is_integer(DType dtype) {
  return is_unsigned(dtype) || facts_of(dtype).family == Family::signed_integer;
}

bool is_ordinary(DType dtype) {
  return dtype == DType::boolean || (is_integer(dtype) && bit_width(dtype) >= 8) ||
         (is_float(dtype) && bit_width(dtype) >= 16);
}

bool holds_exactly(DType wide, DType narrow) {
  const auto& outer = facts_of(wide);
  const auto& inner = facts_of(narrow);
  if (wide == narrow) return wide != DType::unknown;
  if (outer.family == Family::other || inner.digits == 0) return false;
  if (is_complex(narrow) && !is_complex(wide)) return false;
  // Each of the small floats lacks infinities, a sign or a zero.
  if (is_float(wide) && outer.bits < 16) return false;
  if (is_unsigned(wide) && inner.family == Family::signed_integer) return false;
  return outer.digits >= inner.digits && outer.exponent_bits >= inner.exponent_bits;
}

}  // namespace onnx_fix
