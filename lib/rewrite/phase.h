#pragma once

#include <cstdint>

namespace onnx_fix {

/// Rules run by phase, and within a phase in the order of their table.
enum class Phase : std::uint8_t {
  /// Whether the file can be taken at its word. These run once, and a fault that stays ends the
  /// run.
  premises,
  /// What everything after it relies on: imports, order, and the form of each node.
  structure,
  /// A conversion to a newer opset, so that repairs can use its operators.
  raise_opset,
  /// What the recorded call, or the user, asked for. These rules are not shown helper nodes.
  intent,
  /// Shapes that ONNX reads in another way than the exporter meant them.
  shapes,
  types,
  /// Sizes that were frozen to the example's, and those that a flag sets.
  sizes,
  precision,
  /// A conversion to an older opset, once the exporter's forms have been read.
  lower_opset,
  /// What the target lacks or computes wrongly.
  target,
  style,
  cleanup,
};

}  // namespace onnx_fix
