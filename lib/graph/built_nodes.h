#pragma once

#include <cstdint>

#include "lib/graph/model.h"

// What becomes of a repair's new nodes and initializers, before the rest of the model reads them.

namespace onnx_fix::edit {

/// The number that the next generated name ends in.
std::uint64_t next_name(const Model& model);

/// Makes it as if only those that are not removed had been built, and in this order: their places
/// in their graphs, their places among the uses of a value, and their names, which are numbered
/// from `first_name`.
void arrange(Model& model, const Nodes& built, const Values& initializers,
             std::uint64_t first_name);

/// Removes them, and lets later ones have their memory. Their handles must not be used again.
void abandon(const Nodes& built, const Values& initializers);

}  // namespace onnx_fix::edit
