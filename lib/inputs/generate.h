#pragma once

#include <cstdint>
#include <vector>

#include "lib/data/array.h"
#include "lib/data/interface.h"
#include "lib/graph/model.h"
#include "lib/inputs/input_shapes.h"

namespace onnx_fix::verify {

/// One guess at the elements that a model takes. A file does not say which values it accepts, so
/// there are several.
struct Recipe {
  /// Integers, other than indices and masks, run from `lowest` to `highest`.
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  /// Whether indices keep to that range too.
  bool small_indices = false;
  /// Floats run to 2, from 0.1 or else from -2.
  bool is_positive = false;
  /// Floats end at 1 instead, as a probability or a cosine does.
  bool is_fraction = false;
};

/// The recipes to try, the widest range first.
std::vector<Recipe> recipes_for(const Interface& interface);

/// The same set on every run. Indices are in range, and repeat. `shapes` has every input. What the
/// `original`, which may be null, does with an input counts too. Throws Error.
DataSet generate_inputs(const Interface& interface, const Model& model, const Model* original,
                        const InputShapes& shapes, const Recipe& recipe);

}  // namespace onnx_fix::verify
