#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix {

/// Whether a repair of this run built or edited the node, and is meant to change its results.
bool corrects_results(Node node);

}  // namespace onnx_fix
