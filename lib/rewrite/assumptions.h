#pragma once

#include <vector>

#include "lib/graph/model.h"
#include "lib/rewrite/finding.h"
#include "lib/rewrite/settings.h"

namespace onnx_fix {

/// Whether the assumption's glob matches the node's name or an output's. Nodes that a repair built
/// on the way to its result match nothing, or a second run would repair them too.
bool is_about(const Assumption& assumption, Node node);
/// A warning for each assumption that is about no node.
std::vector<Finding> unmatched_assumptions(const Model& model, const Settings& settings);

}  // namespace onnx_fix
