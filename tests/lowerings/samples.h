#pragma once

#include <string>
#include <vector>

namespace onnx_fix::testing {

/// A graph whose last node is to be lowered. It is also run with float16 for each `float`, but not
/// for a `float32`, and with 0 for each of N and M.
struct Sample {
  int opset = 0;
  /// As in "float[N, 3] x; int64[2] i {0, 1}". An input without values is random, and N and M are 3
  /// and 2.
  std::string inputs;
  /// Initializers, as they stand between angle brackets.
  std::string constants;
  /// Its outputs are y, and z if it names that.
  std::string nodes;
  /// The type of y, and after a space that of z, if it is another.
  std::string result_types = "float";
  /// Nodes that mean the same, where ONNX Runtime refuses `nodes` or computes them wrongly.
  std::string reference;
};

/// Those that a small accelerator is given too.
std::vector<Sample> lowering_samples();
/// Forms that only some runtime lacks, or that are not valid as they stand.
std::vector<Sample> special_samples();

}  // namespace onnx_fix::testing
