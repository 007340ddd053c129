#pragma once

#include "lib/graph/graph.h"
#include "lib/rewrite/finding.h"

namespace onnx_fix {

NodeText node_text(Node node);

}  // namespace onnx_fix
