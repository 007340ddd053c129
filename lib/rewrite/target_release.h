#pragma once

#include <utility>

#include "lib/rewrite/settings.h"

namespace onnx_fix {

/// Whether --target names this release of ONNX Runtime, or a later one.
inline bool targets_onnxruntime_since(const Settings& settings, Release first) {
  const auto& named = settings.target_release;
  return settings.target == Target::onnxruntime && named &&
         std::pair(named->major, named->minor) >= std::pair(first.major, first.minor);
}

}  // namespace onnx_fix
