#pragma once

#include <span>

#include "lib/rewrite/rule.h"

namespace onnx_fix::passes {

/// Every rule, in the order in which they run.
std::span<const Rule> all_rules();

}  // namespace onnx_fix::passes
