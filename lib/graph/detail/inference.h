#pragma once

#include "lib/graph/detail/data.h"
#include "lib/graph/infer/infer.h"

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
/// The most precise type that covers both.
const TypeEntry* join_types(ModelData& model, const TypeEntry* a, const TypeEntry* b);

// infer_operator.cpp: through the operator's schema.
Inferred infer_operator(NodeData& node);

// infer_control_flow.cpp
Inferred infer_if(NodeData& node);
Inferred infer_loop(NodeData& node);

// functions.cpp
Inferred infer_call(NodeData& node);
/// The attributes, and the inputs' element types and ranks.
std::string call_signature(Node call);
/// Callers before callees, and without the functions that a recursion reaches.
std::vector<GraphData*> acyclic_functions(const ModelData& model);
/// Types a function's body with what all its calls have in common.
void infer_for_all_calls(GraphData& function);
/// Does that only if the function is stale, and refreshes its callers first.
void refresh_function(GraphData& function);
void infer_functions(ModelData& model);

}  // namespace onnx_fix
