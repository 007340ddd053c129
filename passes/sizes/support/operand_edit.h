#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "passes/sizes/support/indices.h"
#include "passes/sizes/support/size_builder.h"

namespace onnx_fix::passes {

/// What one input of a node becomes when the sizes are dynamic.
struct OperandEdit {
  Node node;
  std::size_t position = 0;
  /// For a shape, its new entries.
  std::optional<sizes::Dims> entries;
  /// For a tensor that repeats along some axes, the new length of each.
  std::map<std::size_t, sizes::Size> lengths;
  /// For indices, the axes that count through a size.
  std::vector<Count> counts;

  /// What size inference should assume about the edited input.
  [[nodiscard]] sizes::Fact fact(const sizes::Inference& inference) const;
  void apply(const sizes::Inference& inference, SizeBuilder& builder, Rewriter& rw) const;
};

}  // namespace onnx_fix::passes
