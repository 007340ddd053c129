#pragma once

#include <optional>

#include "lib/tensor/value_range.h"
#include "passes/float16/widening.h"

// Where measured values leave float16's range, and the nodes that must be widened for it.

namespace onnx_fix::passes::float16 {

struct RangeFault {
  /// The first value that is out of range, and its magnitude.
  Value value;
  double magnitude = 0;
  /// Empty if widening cannot remove the fault.
  NodeSet region;
};

/// Finds a value above 65504. It prefers an overflow that widening can remove.
std::optional<RangeFault> find_overflow(Graph graph, const ValueRanges& ranges);
/// Values that round to zero on their way to a divisor or a logarithm.
std::optional<RangeFault> find_underflow(Graph graph, const ValueRanges& ranges);

}  // namespace onnx_fix::passes::float16
