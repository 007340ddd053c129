#pragma once

#include <span>

#include "lib/rewrite/pass_manager.h"

namespace onnx_fix::passes {

/// Every rule, in the order in which they run.
std::span<const Rule> all_rules();

/// The rules, the lowerings and the built-in profiles.
Pipeline pipeline();

}  // namespace onnx_fix::passes
