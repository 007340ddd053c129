#pragma once

#include <span>

#include "lib/legalize/site.h"

namespace onnx_fix::passes::lowerings {

#define LOWERING(ops, cost, function) Results function(Site& s);
#include "passes/lowerings/lowerings.def"
#undef LOWERING

std::span<const Lowering> all();

}  // namespace onnx_fix::passes::lowerings
