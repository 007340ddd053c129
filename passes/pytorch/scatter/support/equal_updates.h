#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix::passes::scatter {

/// Whether the updates of a scatter were looked up by its own index, so that all those to one slot
/// are equal. Overwriting is then well defined, even where indices repeat.
bool updates_follow_from_index(Node scatter);

}  // namespace onnx_fix::passes::scatter
