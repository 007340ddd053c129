#pragma once

#include <string>
#include <vector>

namespace onnx_fix::testing {

struct SampleModel {
  /// Under tests/.
  std::string file;
  std::string bytes;
};

/// The models of all rule tests and fixtures.
std::vector<SampleModel> sample_models();

}  // namespace onnx_fix::testing
