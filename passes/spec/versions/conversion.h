#pragma once

#include <string_view>

#include "lib/rewrite/rule.h"

namespace onnx_fix::passes::versions {

/// The conversion steps cannot build nodes for older opsets.
inline constexpr int oldest_target_opset = 11;

/// Moves the main graph, its subgraphs and every function to an opset of ONNX's own domain, or
/// names the first node that prevents it. `reason` opens the message.
Outcome convert_opset(Model& model, Rewriter& rw, int target, std::string_view reason);

}  // namespace onnx_fix::passes::versions
