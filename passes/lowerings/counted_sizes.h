#pragma once

#include <cstddef>
#include <optional>

#include "lib/graph/graph.h"

namespace onnx_fix::passes::lowerings {

/// Which input of a Mul is one dynamic size, where the other is a tensor.
std::optional<std::size_t> position_of_size_factor(Node product);
/// Whether a Range goes up in steps of 1, to a dynamic size that is never below its start.
bool counts_up_to_size(Node range);

}  // namespace onnx_fix::passes::lowerings
