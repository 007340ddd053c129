#pragma once

#include "lib/rewrite/rule.h"

namespace onnx_fix {

/// Whether the flags and the target ask for the rule.
bool is_selected(const Rule& rule, const Settings& settings);

/// Whether the profile has a limit or a workaround that the rule sees to.
bool is_named_by(const Rule& rule, const Profile& profile);

/// Why the rule is not shown a node of its operators. Empty if it is.
std::string_view why_hidden(Node node, const Rule& rule);

}  // namespace onnx_fix
