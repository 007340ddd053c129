#pragma once

#include <unordered_map>

#include "lib/compare/side.h"

namespace onnx_fix::verify {

/// The value of the reference that a value of the tested model stands for.
struct Counterpart {
  Value value;
  /// How much of it is left in a run of the whole model, in decibels. It may be infinite.
  double snr_db = 0;
  /// The tested value's own type and shape.
  DType dtype = DType::unknown;
  Ints dims;
  /// Whether the reference's elements can take the place of its own, in that shape.
  bool is_exchangeable = false;
};

using Counterparts = std::unordered_map<const ValueData*, Counterpart>;

/// Runs both models on the inputs, and pairs their values by numbers, by place in the graph and by
/// name. A value that was inserted has no counterpart. Throws Error.
Counterparts find_counterparts(const Side& reference, const Side& tested, const DataSet& set);

/// Whether the node only rounds a value, or stores it in another type.
bool is_conversion(Node node);
/// The value before the conversions that lead to this one.
Value unconverted(Value value);

}  // namespace onnx_fix::verify
