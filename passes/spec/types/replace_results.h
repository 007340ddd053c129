#pragma once

#include "lib/rewrite/rewriter.h"

namespace onnx_fix::passes {

/// Replaces a node by a copy that computes in another type. `results` has a value for each output:
/// the copy's own, or a Cast of it. The copy takes over the node's name.
void replace_results(Rewriter& rw, Node node, Node copy, const Values& results);

}  // namespace onnx_fix::passes
