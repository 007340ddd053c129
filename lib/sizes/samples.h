#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "lib/sizes/inference.h"

// Chooses the sizes at which to try a model.

namespace onnx_fix::sizes {

/// The requirements that the sizes have to meet.
enum class Meeting : std::uint8_t {
  /// What the PyTorch model needs too: the width of a weight, a multiple of a stride, the total
  /// length of a key cache. A size that looks frozen to the example's is varied on purpose.
  source_model,
  /// All that the graph requires, so that it runs.
  graph,
};

/// Up to `count` different assignments to the inputs' dynamic sizes. The sizes are small, and
/// unequal where they may be. The second has 1 wherever that is allowed. The result is the same on
/// every run, and empty if the search finds none.
std::vector<Assignment> propose_assignments(const Inference& inference, std::size_t count,
                                            Meeting meeting);

}  // namespace onnx_fix::sizes
