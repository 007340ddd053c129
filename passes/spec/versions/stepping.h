#pragma once

#include "passes/spec/versions/draft.h"

namespace onnx_fix::passes::versions {

/// Takes a draft through each change of its operator's definition between two opsets. Throws an
/// Obstacle.
void step_between(Draft& draft, int source, int target);

}  // namespace onnx_fix::passes::versions
