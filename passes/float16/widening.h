#pragma once

#include <cstddef>
#include <unordered_set>

#include "lib/rewrite/rewriter.h"

// What the float16 rules share: computing a set of nodes in float32.

namespace onnx_fix::passes::float16 {

using NodeSet = std::unordered_set<NodeData*>;
using ValueSet = std::unordered_set<ValueData*>;

bool is_declared_float16(Value value);
/// By inference, or by an annotation that a converter changed without changing the graph.
bool is_float16(Value value);

/// A matrix product or a layer that is made of them. These are what float16 makes fast.
bool is_product(Node node);
/// Whether `widen` can take the node.
bool can_be_widened(Node node);

/// Computes these nodes of the graph in float32, and returns how many of them are not Casts.
///
/// Members read each other's results unrounded, even through a Cast to float16 or into a
/// comparison, since a rounded result may be infinite. Other readers still get float16, and weights
/// stay stored in it.
std::size_t widen(Rewriter& rw, Graph graph, const NodeSet& members);

}  // namespace onnx_fix::passes::float16
