#pragma once

// The one header that a lowering needs.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>
#include <string>
#include <vector>

#include "lib/legalize/site.h"
#include "passes/support/formulas.h"
#include "passes/support/reshaping.h"

namespace onnx_fix::passes::lowerings {

using formulas::along;
using formulas::counting;
using formulas::folded;
using formulas::reshaped;
using formulas::size_of_axes;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
/// As the end of a Slice.
inline constexpr std::int64_t to_the_end = std::numeric_limits<std::int64_t>::max();

#define LOWERING(ops, cost, fidelity, function) Results function(Site& s);
#include "passes/lowerings/lowerings.def"
#undef LOWERING

std::span<const Lowering> all();
/// For the lowerings that a profile holds, which are not in the table.
Results function_of_profile(Site& s);

}  // namespace onnx_fix::passes::lowerings
