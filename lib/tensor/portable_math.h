#pragma once

#include <cstdint>

// The C libraries round their sines and logarithms each in its own way. A number that goes into a
// model comes from here, where only IEEE 754's own operations are used, so that a repair has the
// same bytes on every platform. The results are good to a few units in the last place.

namespace onnx_fix {

struct UnitVector {
  double cos;
  double sin;
};

/// At the angle of `part / whole` turns. `whole` is positive and below 2^53.
UnitVector unit_vector(std::int64_t part, std::int64_t whole);

/// For a number that is positive and finite.
double natural_log(double number);

}  // namespace onnx_fix
