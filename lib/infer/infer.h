#pragma once

#include <functional>
#include <string_view>

#include "lib/graph/model.h"

// Keeps the types of a model's values, and the faults of its nodes, in step with its edits.

namespace onnx_fix::infer {

/// Types a model that was just indexed, and notes the faults that it came with.
void load(Model& model);
/// Types one node's outputs from its inputs.
void node(Node node);
/// Looks up every schema and infers every type again, as after a change of opset.
void all(Model& model);

/// Gives each combination of types and attributes that a function is called with a copy of its
/// own. `graph` is the body or nested in it. False if there was nothing to tell apart.
bool clone_for_each_signature(Graph graph);

/// Opens one repair. `before_change` sees each node just before it is edited or removed.
void begin(Model& model, std::string_view rule, std::function<void(Node)> before_change);

struct Consequences {
  /// The main graph's outputs whose declared type was corrected.
  Values retyped_outputs;
};
/// Removes what the edits orphaned, and updates types and annotations downstream.
Consequences finish(Model& model, const Nodes& built, bool corrects_results);
/// Takes out nodes that were built for a repair that is not applied.
void abandon(const Nodes& built);

/// The main graph's outputs that a repair which changes results reaches.
Values corrected_outputs(const Model& model);

}  // namespace onnx_fix::infer
