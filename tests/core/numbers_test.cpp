#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <limits>
#include <numbers>

#include "lib/tensor/floats.h"
#include "lib/tensor/overflow.h"
#include "lib/tensor/portable_math.h"

namespace onnx_fix {

TEST_CASE("a unit vector is the cosine and the sine, and exact on the axes") {
  for (const std::int64_t whole : {1, 2, 3, 7, 12, 400, 4099}) {
    for (std::int64_t part = -whole; part <= whole; part += 1 + (whole / 100)) {
      const double angle =
          2 * std::numbers::pi * static_cast<double>(part) / static_cast<double>(whole);
      CAPTURE(part, whole);
      CHECK(std::abs(unit_vector(part, whole).cos - std::cos(angle)) < 2e-15);
      CHECK(std::abs(unit_vector(part, whole).sin - std::sin(angle)) < 2e-15);
    }
  }
  CHECK((unit_vector(3, 4).cos == 0 && unit_vector(3, 4).sin == -1));
}

TEST_CASE("the logarithm is good to a few units in the last place") {
  for (const double number : {5e-324, 1e-30, 0.1, 0.707, 0.9999999, 1.0, 1.415, 2.0, 1e4, 1e308}) {
    CAPTURE(number);
    CHECK(std::abs(natural_log(number) - std::log(number)) <= 5e-16 * std::abs(std::log(number)));
  }
}

TEST_CASE("a NaN is stored without its sign") {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64})
    CHECK(encode_float(-nan, dtype) == encode_float(nan, dtype));
}

TEST_CASE("arithmetic overflows just past the ends of int64") {
  constexpr auto most = std::numeric_limits<std::int64_t>::max();
  constexpr auto least = std::numeric_limits<std::int64_t>::min();
  std::int64_t result = 0;
  CHECK((!add_overflows(most - 1, 1, result) && result == most));
  CHECK((add_overflows(most, 1, result) && add_overflows(least, -1, result)));
  CHECK((!subtract_overflows(-1, most, result) && result == least));
  CHECK((subtract_overflows(0, least, result) && subtract_overflows(-2, most, result)));
  CHECK((!multiply_overflows(least / 2, 2, result) && result == least));
  CHECK((!multiply_overflows(0, least, result) && result == 0));
  CHECK((multiply_overflows(-1, least, result) && multiply_overflows(least, -1, result)));
  CHECK((multiply_overflows(most / 2 + 1, 2, result) && multiply_overflows(most, most, result)));
}

}  // namespace onnx_fix
