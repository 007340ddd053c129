#pragma once

#include <string_view>

#include "lib/rewrite/rule.h"

namespace onnx_fix::passes::versions {

/// The conversion steps cannot build nodes for older opsets.
inline constexpr int oldest_target_opset = 11;

/// Moves the main graph, its subgraphs and every function to an opset of ONNX's own domain, or
/// names the first node that prevents it. `reason` opens the message.
Outcome convert_opset(Model& model, Rewriter& rw, int target, std::string_view reason);

/// Whether that would succeed, and assume nothing. The model stays as it is.
bool converts_exactly(Model& model, const Rewriter& rw, int opset);
/// The oldest such opset from `least` on.
std::optional<int> first_exact_opset(Model& model, const Rewriter& rw, int least);

}  // namespace onnx_fix::passes::versions
