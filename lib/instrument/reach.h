#pragma once

#include <set>
#include <string>

#include "lib/graph/graph.h"

namespace onnx_fix::verify {

bool draws_random_numbers(Node node);

/// The values of the main graph that a random operator reaches, which no two runs need agree on.
std::set<std::string> random_values(const Model& model);

/// The values of the main graph that a correction has reached, which may differ from the
/// original's.
std::set<std::string> corrected_values(const Model& model);

}  // namespace onnx_fix::verify
