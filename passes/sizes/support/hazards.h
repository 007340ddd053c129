#pragma once

#include <string>

#include "lib/sizes/inference.h"
#include "passes/sizes/support/example.h"

namespace onnx_fix::passes {

/// Why a node that would run at other sizes may still compute something other than was meant
/// there. Empty if there is no such doubt. The text follows the node's name in a sentence.
std::string hazard_at(Node node, const sizes::Inference& inference, const Example& example);

}  // namespace onnx_fix::passes
