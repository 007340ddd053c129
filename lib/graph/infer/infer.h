#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/graph/model.h"

// Keeps the types of a model's values, and the faults of its nodes, in step with its edits.

namespace onnx_fix {

/// Whether the fault is a `reduction` attribute that the opset does not have yet.
bool lacks_only_reduction(const Fault& fault);

}  // namespace onnx_fix

namespace onnx_fix::infer {

/// Types a model that was just indexed, and notes the faults that it came with.
void load(Model& model);
/// Types one node's outputs from its inputs.
void node(Node node);
/// Looks up every schema and infers every type again, as after a change of opset.
void all(Model& model);

/// `value.constant()`, or else the elements of a longer tensor that follows from constants.
std::optional<Tensor> value_of(Value value);

/// Treats these operators of ONNX's own domain as custom ones, as if they had been so at load.
void accept_operators(Model& model, const std::vector<std::string>& ops);

/// Begins one repair. `before_change` sees each node just before it is edited or removed.
void begin(Model& model, std::string_view rule, std::function<void(Node)> before_change);

struct Consequences {
  /// The main graph's outputs whose declared type was corrected.
  Values retyped_outputs;
};
/// Removes what the edits orphaned, and updates types and annotations downstream. A type that only
/// becomes more precise is propagated later, since doing that after each of many repairs would take
/// quadratic time.
Consequences finish(Model& model, const Nodes& built, bool corrects_results);
/// Propagates the types that `finish` postponed, as far as this node or through all that a graph
/// reads.
void catch_up(Node node);
void catch_up(Graph graph);
/// Propagates all the postponed types, also through the calls of functions.
Consequences settle(Model& model);

/// The main graph's outputs that a repair which changes results reaches.
Values corrected_outputs(const Model& model);

}  // namespace onnx_fix::infer
