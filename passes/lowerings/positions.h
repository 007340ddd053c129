#pragma once

#include "lib/graph/graph.h"

// What a graph shows of the axes and indices of a node.

namespace onnx_fix::passes::lowerings {

bool has_negative_axis(Node node);
bool may_have_negative_indices(Node node);
/// Of a ScatterElements: along its axis.
bool may_have_longer_indices(Node scatter);
/// Of a GatherElements or a ScatterElements: along another axis than its own.
bool has_narrower_indices(Node node);

}  // namespace onnx_fix::passes::lowerings
