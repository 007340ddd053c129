#pragma once

#include <map>
#include <string_view>

#include "lib/graph/graph.h"

namespace onnx_fix::passes {

/// The conditions that a limit can name with `when`, for what its other keys cannot say.
std::map<std::string_view, bool (*)(Node)> limit_predicates();

}  // namespace onnx_fix::passes
