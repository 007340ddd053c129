#pragma once

#include <optional>

#include "lib/graph/graph.h"

namespace onnx_fix::passes::lowerings {

/// The condition of an If, if it is the same at every size of the inputs.
std::optional<bool> known_condition(Value condition);

}  // namespace onnx_fix::passes::lowerings
