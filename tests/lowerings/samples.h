#pragma once

#include <string>
#include <vector>

namespace onnx_fix::testing {

/// A graph whose last node is to be lowered.
struct Sample {
  int opset = 0;
  /// As in "float[N, 3] x; int64[2] i {0, 1}". An input without values is random, and N and M are 3
  /// and 2.
  std::string inputs;
  /// Initializers, as they stand between angle brackets.
  std::string constants;
  /// Its outputs are y, and z if it names that.
  std::string nodes;
  std::string result_type = "float";
};

std::vector<Sample> lowering_samples();

}  // namespace onnx_fix::testing
