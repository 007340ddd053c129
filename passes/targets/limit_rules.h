#pragma once

#include "lib/rewrite/rule.h"

namespace onnx_fix::passes {

/// Legalizes a node that meets a limit which names the running rule.
Outcome repair_limit(const IllegalNode& illegal, Rewriter& rw);

}  // namespace onnx_fix::passes
