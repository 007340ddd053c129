#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix::passes::lowerings {

/// Whether a nearest Resize takes another pixel than its author meant, if positions are divided by
/// a scale that was rounded to float32.
bool is_misplaced_by_rounding(Node resize);

/// Whether the scale along some axis is not known to be a whole number.
bool may_scale_by_fraction(Node resize);
bool resizes_batch_or_channels(Node resize);

}  // namespace onnx_fix::passes::lowerings
