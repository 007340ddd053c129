#pragma once

#include <vector>

#include "passes/sizes/support/operand_edit.h"

namespace onnx_fix::passes {

/// What follows when a value gets other sizes than the exporter believed it to have. The exporter
/// computes later shapes from the inputs' sizes, and not from the value, so those are stale too.
struct Resized {
  std::vector<OperandEdit> edits;
  /// A node that depends on the old sizes in a way that cannot be corrected.
  Node obstacle;
};

/// Brings `inference`, which has been run, up to date for the nodes after the value.
Resized resize_value(sizes::Inference& inference, Value value, const sizes::Dims& dims);

}  // namespace onnx_fix::passes
