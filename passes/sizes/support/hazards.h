#pragma once

#include <string>

#include "lib/sizes/inference.h"
#include "passes/sizes/support/example.h"

namespace onnx_fix::passes {

/// Names a bound, a window or a padding along a dynamic size that may have been computed from it.
/// Empty if there is none. The text follows the node's name in a sentence.
std::string doubtful_constant(Node node, const sizes::Inference& inference, const Example& example);

/// Why else a node that would run at other sizes may still compute something other than was meant
/// there, in the same form.
std::string hazard_at(Node node, const sizes::Inference& inference, const Example& example);

}  // namespace onnx_fix::passes
