#pragma once

#include "lib/graph/detail/data.h"
#include "lib/infer/infer.h"

// Fills the table of types, node by node, and finds each node's fault on the way.

namespace onnx_fix {

// evaluate.cpp
/// The elements of a node's first output, given that output's type.
std::shared_ptr<const Known> evaluate(const NodeData& node, const TypeEntry* result);

// inference.cpp
/// Types a node's outputs and its subgraphs. Returns whether anything known of them changed.
bool infer_node(NodeData& node);
/// Types a whole graph, given its inputs' types, and returns its outputs'.
TypeList infer_graph(GraphData& graph, const TypeList& inputs);
TypeList input_types(const NodeData& node, std::size_t first = 0);
/// What holds for a value that has either type.
const TypeEntry* join_types(ModelData& model, const TypeEntry* a, const TypeEntry* b);

// infer_operator.cpp: through the operator's schema.
Inferred infer_operator(NodeData& node);
/// Whether the fault is a `reduction` attribute that the opset does not have yet.
bool lacks_only_reduction(const Fault& fault);

// infer_control_flow.cpp
Inferred infer_if(NodeData& node);
Inferred infer_loop(NodeData& node);

// functions.cpp
Inferred infer_call(NodeData& node);
/// Gives each function's body what all its calls have in common.
void infer_functions(ModelData& model);

}  // namespace onnx_fix
