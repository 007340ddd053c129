#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix::passes::lowerings {

/// Whether a nearest Resize takes another pixel than its author meant, if positions are divided by
/// a scale that was rounded to float32.
bool is_misplaced_by_rounding(Node resize);

}  // namespace onnx_fix::passes::lowerings
