#pragma once

#include <optional>
#include <string>

#include "lib/rewrite/settings.h"

namespace onnx_fix::passes::versions {

/// The newest versions that a release of ONNX Runtime loads.
struct RuntimeLimits {
  std::string runtime;  // "ONNX Runtime 1.18"
  int ir_version = 0;
  int opset = 0;
  int ml_opset = 0;
};

RuntimeLimits release_limits(Release release);

/// Nothing unless the target is ONNX Runtime with a version.
std::optional<RuntimeLimits> runtime_limits(const Settings& settings);

}  // namespace onnx_fix::passes::versions
