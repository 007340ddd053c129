#pragma once

#include <cstddef>
#include <vector>

#include "lib/rewrite/rewriter.h"
#include "passes/spec/types/substitute.h"

namespace onnx_fix::passes {

/// Carries out possible substitutions, and returns the number of nodes that changed type.
///
/// Nodes that feed each other become one region, with Casts only at its border. A region also
/// takes in the nodes that merely move data between its members. Every value keeps its type for
/// readers outside, and stored weights are cast where they are read.
std::size_t compute_in_substitutes(Rewriter& rw, const std::vector<Substitution>& substitutions,
                                   const Accepts& accepts);

}  // namespace onnx_fix::passes
