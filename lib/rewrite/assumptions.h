#pragma once

#include <vector>

#include "lib/graph/model.h"
#include "lib/rewrite/finding.h"
#include "lib/rewrite/settings.h"

namespace onnx_fix {

/// Whether the glob matches the node's name or an output's.
bool goes_by(Node node, std::string_view glob);

/// Nodes that a repair has corrected, or built on the way, match nothing. A second run would
/// otherwise repair them too.
bool is_about(const Assumption& assumption, Node node);
/// A warning for each assumption that is about no node.
std::vector<Finding> unmatched_assumptions(const Model& model, const Settings& settings);

}  // namespace onnx_fix
