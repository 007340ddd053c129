#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <functional>
#include <random>

#include "tests/sizes/inferred.h"

namespace onnx_fix::testing {
namespace {

using sizes::Size;

TEST_CASE("equal sizes have one form") {
  const Inferred model("g (float[a, b] x) => (float[a, b] y) { y = Relu(x) }");
  const Size a = model.symbol("a");
  const Size b = model.symbol("b");
  CHECK((a + 1) * (b + 2) == b * a + 2 * a + b + 2);
  CHECK(floor_divide(floor_divide(a, 2) - 1, 3) + 1 == floor_divide(a + 4, 6));
  CHECK(-floor_divide(-a, 8) == ceil_divide(a, 8));
  CHECK(floor_divide(6 * a * b + 3 * b, 3 * b) == 2 * a + 1);
  CHECK(max(a, b) == max(b, a));
  CHECK(max(max(a, b), a) == max(a, b));
  CHECK(min(a, 1) == 1);
  CHECK((a - 4 * floor_divide(a, 4)).upper() == 3);
  CHECK(format_as(2 * floor_divide(a + 1, 2) - min(b, 5)) == "2*((a + 1)//2) - min(b, 5)");
  CHECK(sizes::parse_size("((a//2)) + 3*(a - 1)", [&](std::string_view) { return a; }) ==
        floor_divide(a, 2) + 3 * a - 3);
}

TEST_CASE("an expression that keeps growing becomes unknown") {
  const Inferred model("g (float[a] x) => (float[a] y) { y = Relu(x) }");
  Size size = model.symbol("a");
  for (int i = 0; i < 200; ++i) size = floor_divide(2 * size + 5 * model.symbol("a"), 3);
  CHECK_FALSE(size.is_known());
  CHECK_FALSE((Size(INT64_MAX) + 1).is_known());
}

TEST_CASE("random expressions keep their value, and stay within their bounds") {
  const Inferred model("g (float[a, b] x) => (float[a, b] y) { y = Relu(x) }");
  std::mt19937 random(1);
  int checked = 0;
  for (int round = 0; round < 1500; ++round) {
    const std::array<double, 2> values{1.0 + random() % 12, 1.0 + random() % 40};
    const std::function<std::pair<Size, double>(int)> build =
        [&](int depth) -> std::pair<Size, double> {
      const auto pick = depth == 0 ? random() % 3 : 3 + random() % 8;
      const int number = static_cast<int>(random() % 13) - 4;
      if (pick < 2) return {model.symbol(pick == 0 ? "a" : "b"), values.at(pick)};
      if (pick == 2) return {number, number};
      const auto [p, x] = build(depth - 1);
      const auto [q, y] = build(static_cast<int>(random() % static_cast<unsigned>(depth)));
      if (pick == 3) return {p - q, x - y};
      if (pick == 4) return {p * q, x * y};
      if (pick == 5) return {min(p, q), std::min(x, y)};
      if (pick == 6) return {max(p, q), std::max(x, y)};
      if (pick == 7 && number != 0) return {floor_divide(p, number), std::floor(x / number)};
      if (pick == 8 && y != 0) return {floor_divide(p, q), std::floor(x / y)};
      if (pick == 9 && y != 0) return {truncating_divide(p, q), std::trunc(x / y)};
      return {p + q, x + y};
    };
    const auto [size, value] = build(4);
    if (!size.is_known()) continue;
    CAPTURE(format_as(size), values);
    REQUIRE(size.evaluate({{model.symbol("a").atom(), static_cast<std::int64_t>(values[0])},
                           {model.symbol("b").atom(), static_cast<std::int64_t>(values[1])}}) ==
            static_cast<std::int64_t>(value));
    REQUIRE(size.lower() <= value);
    REQUIRE(size.upper() >= value);
    ++checked;
  }
  CHECK(checked > 1000);
}

}  // namespace
}  // namespace onnx_fix::testing
