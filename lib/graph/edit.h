#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/graph/model.h"

// Edits that take effect at once, keeping the proto and the index in step. A rule calls them only
// inside Rewriter::defer.

namespace onnx_fix {

/// The metadata key under which a node lists the rules that built it.
inline constexpr std::string_view rule_metadata_key = "onnx_fix.rules";

/// A node's name, or its first output's if it has none.
std::string_view display_name(Node node);

namespace edit {

// Building: edit_nodes.cpp. A new node is untyped until `infer`.
/// Takes its place, names and source metadata from the anchor, if there is one.
Node add_node(Graph graph, std::string_view op, const Values& inputs, std::size_t outputs,
              Node anchor, std::string_view rule);
void add_output(Node node);
/// The domain and the attributes, references to the caller's included.
void copy_definition(Node to, Node from);
Graph add_subgraph(Node node, std::string_view attribute);
Value add_subgraph_input(Graph subgraph, const Type& type);
void add_subgraph_output(Graph subgraph, Value value);

// Changing: edit_nodes.cpp.
void set_input(Node node, std::size_t position, Value value);
void set_attr(Node node, std::string_view name, const AttrValue& value);
void remove_attr(Node node, std::string_view name);
/// Exchanges the producers of two values of one graph. Each keeps its name, and its uses but for
/// those by `followers`, which stay with the producer.
void exchange_producers(Value old, Value with, const std::function<bool(Node)>& followers);
/// The node's outputs must be unused.
void remove_node(Node node);

// Annotations and order: edit_graph.cpp.
/// Drops the value's entries in value_info.
void drop_annotation(Value value);
/// Sets the element type, and the shape if `type` has one, wherever the value is declared as a
/// graph's input or output.
void set_declared_type(Value value, const Type& type);
/// Has the nodes written in dependency order.
void sort(Graph graph);
/// Brings the protos up to date: node order, and what was removed.
void sync_proto(Model& model);

// Types: inference.cpp, functions.cpp.
void infer(Node node);
/// Looks up every schema and infers every type again, as after a change of opset.
void infer_all(Model& model);
/// Gives each combination of types and attributes that a function is called with a copy of its
/// own. `graph` is the body or nested in it. False if there was nothing to tell apart.
bool clone_for_each_signature(Graph graph);

// One repair: commit.cpp.
/// `before_change` sees each node just before it is edited or removed.
void begin(Model& model, std::string_view rule, std::function<void(Node)> before_change);
struct Consequences {
  /// The main graph's outputs whose declared type was corrected.
  Values retyped_outputs;
};
/// Removes what the edits orphaned, and updates types and annotations downstream.
Consequences finish(Model& model, const Nodes& built, bool corrects_results);
/// Takes out nodes that were built for a repair that is not applied.
void abandon(const Nodes& built);
bool is_removed(Node node);
/// `display_name` as it was in the input file, for a node that is its own origin.
std::string_view name_at_load(Node node);
/// In order, those of a graph's nodes that have one of these operators; all, if none is given.
Nodes nodes_with_ops(Graph graph, const std::vector<std::string_view>& ops);
/// The main graph's outputs that a repair which changes results reaches.
Values corrected_outputs(const Model& model);
/// Rises whenever an attribute is read on which a function's calls disagree.
std::size_t unresolved_reads(const Model& model);

}  // namespace edit
}  // namespace onnx_fix
