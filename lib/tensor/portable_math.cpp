#include "lib/tensor/portable_math.h"

#include <cmath>
#include <numbers>

namespace onnx_fix {

UnitVector unit_vector(std::int64_t part, std::int64_t whole) {
  // In integers, the angle is split into quarter turns and a rest of at most an eighth.
  const std::int64_t quarters = 4 * (((part % whole) + whole) % whole);
  const std::int64_t quadrant = (quarters + (whole / 2)) / whole;
  const double angle = std::numbers::pi / 2 * static_cast<double>(quarters - (quadrant * whole)) /
                       static_cast<double>(whole);
  UnitVector vector{.cos = 1, .sin = 1};
  for (int n = 20; n > 0; n -= 2) {
    vector.cos = 1 - (vector.cos * angle * angle / (n * (n - 1)));
    vector.sin = 1 - (vector.sin * angle * angle / (n * (n + 1)));
  }
  vector.sin *= angle;
  for (std::int64_t turn = 0; turn < quadrant; ++turn)
    vector = {.cos = 0 - vector.sin, .sin = vector.cos};
  return vector;
}

double natural_log(double number) {
  int exponent = 0;
  double fraction = std::frexp(number, &exponent);
  if (fraction < std::numbers::sqrt2 / 2) {
    fraction *= 2;
    --exponent;
  }
  // log(f) = 2 atanh((f - 1) / (f + 1))
  const double ratio = (fraction - 1) / (fraction + 1);
  double series = 0;
  for (int n = 25; n > 0; n -= 2) series = (series * ratio * ratio) + (1.0 / n);
  return (exponent * std::numbers::ln2) + (2 * ratio * series);
}

}  // namespace onnx_fix
