#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "lib/graph/graph.h"
#include "lib/verify/array.h"
#include "lib/verify/interface.h"

namespace onnx_fix::verify {

using InputShapes = std::map<std::string, Ints>;

/// One guess at the inputs that a model takes. A file does not say which sizes and integers it
/// accepts, so there are several.
struct Recipe {
  /// Of every dynamic dimension that --input-shape leaves open.
  std::int64_t dynamic_size = 0;
  /// Integers, other than indices, run from `lowest` to `highest`.
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  /// Whether indices keep to that range too.
  bool small_indices = false;
};

/// The most telling first. Only the first if the others would give the same inputs.
std::vector<Recipe> recipes_for(const Interface& interface);

/// The same sets on every run. Indices are in range, and repeat. Throws Error.
std::vector<DataSet> generate_inputs(const Interface& interface, Graph graph,
                                     const InputShapes& shapes, const Recipe& recipe);

}  // namespace onnx_fix::verify
