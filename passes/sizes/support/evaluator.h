#pragma once

#include <optional>
#include <unordered_map>

#include "lib/sizes/inference.h"

namespace onnx_fix::passes {

/// Computes the constants that neither ONNX's shape inference nor the size inference follows:
/// arithmetic in floats, which rounds, and on tensors that are too long to be shapes.
class Evaluator {
 public:
  explicit Evaluator(const sizes::Inference& inference) : inference_(inference) {}

  /// Nothing unless the value follows from constants and static sizes.
  std::optional<Tensor> value_of(Value value);

 private:
  std::optional<Tensor> join(Node concat, const Ints& dims);
  std::optional<Tensor> compute(Node node, const Ints& dims);

  const sizes::Inference& inference_;
  std::unordered_map<const ValueData*, std::optional<Tensor>> known_;
  int depth_ = 0;
};

}  // namespace onnx_fix::passes
