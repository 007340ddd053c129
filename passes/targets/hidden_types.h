#pragma once

#include "lib/rewrite/outcome.h"
#include "passes/spec/types/substitute.h"

namespace onnx_fix::passes {

/// A node of a function has no type where the calls differ. Gives `needs_types` if such a node
/// lacks a kernel for one of the types that those calls pass, and otherwise no match.
Outcome kernel_hidden_by_calls(const Model& model, const Accepts& runs);

}  // namespace onnx_fix::passes
