#pragma once

#include <string_view>
#include <vector>

#include "lib/rewrite/builder.h"

// Operators spelled out in others that ONNX Runtime has kernels for in more types.

namespace onnx_fix::passes {

std::vector<std::string_view> operators_with_formulas();

/// Builds the node's result in its own type. Null if no formula fits this node.
Value build_formula(Node node, Builder& builder);

}  // namespace onnx_fix::passes
