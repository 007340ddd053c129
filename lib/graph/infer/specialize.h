#pragma once

#include "lib/graph/model.h"

// A function's body has no single type where its calls differ, so rules work on specialised copies.
// These functions return whether they changed anything.

namespace onnx_fix::infer {

/// Gives each combination of attributes, element types and ranks that a function is called with a
/// copy of its own.
bool specialize_functions(Model& model);

/// Drops the functions that repairs have left without a call.
bool drop_orphaned_functions(Model& model);

/// Merges the copies of a function that are still alike, or that were repaired alike.
bool fold_functions(Model& model);

}  // namespace onnx_fix::infer
