#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "lib/tensor/tensor.h"
#include "passes/sizes/support/example.h"

// Indices that the exporter folded from `arange(size)`, as in `mask[arange(batch)[:, None], i]`.

namespace onnx_fix::passes {

/// One axis of an index tensor, along which the indices count through a dynamic size.
struct Count {
  std::size_t axis = 0;
  sizes::Size length;
  /// What each step adds to the index, and to which of its components.
  sizes::Size stride;
  std::size_t component = 0;
};

/// The ways in which constant indices count through every dynamic factor of the axes that they
/// index. `indexed` has the factors of each such axis. With `has_components`, the last axis of the
/// indices picks among those, as in GatherND.
std::vector<std::vector<Count>> read_indices(const Tensor& indices, bool has_components,
                                             const std::vector<sizes::Dims>& indexed,
                                             const Example& example);

}  // namespace onnx_fix::passes
