#pragma once

#include "lib/rewrite/settings.h"
#include "passes/spec/types/substitute.h"

namespace onnx_fix::passes {

/// The types that ONNX Runtime runs on the CPU: in the target's release, or else in the newest
/// that was probed. What the table does not cover is taken to run, if the specification allows it.
Accepts onnxruntime_kernels(const Settings& settings);

}  // namespace onnx_fix::passes
