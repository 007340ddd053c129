#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/graph/model.h"

// Edits that take effect at once, keeping the proto and the index in step. Rules edit through the
// Rewriter instead.

namespace onnx_fix {

/// The metadata key under which a node lists the rules that built it.
inline constexpr std::string_view rule_metadata_key = "onnx_fix.rules";

/// The metadata key that holds the Role of such a node. Files of release 0.1 lack it.
inline constexpr std::string_view role_metadata_key = "onnx_fix.role";

namespace edit {

// Building: edit_nodes.cpp. A new node is untyped until `infer`.
/// The new node takes its position, names and source metadata from the anchor, if there is one.
Node add_node(Graph graph, std::string_view op, const Values& inputs, std::size_t outputs,
              Node anchor, std::string_view rule);
void add_output(Node node);
/// Copies the domain and the attributes, including references to the caller's attributes.
void copy_definition(Node to, Node from);
Graph add_subgraph(Node node, std::string_view attribute);
Value add_subgraph_input(Graph subgraph, const Type& type);
void add_subgraph_output(Graph subgraph, Value value);
void set_role(Node node, Role role);
/// Sets the role for this run, and leaves the file as it is.
void assume_role(Node node, Role role);

// Changing: edit_nodes.cpp.
void set_input(Node node, std::size_t position, Value value);
void set_attr(Node node, std::string_view name, const AttrValue& value);
void remove_attr(Node node, std::string_view name);
/// Exchanges the producers of two values of one graph. Each value keeps its name and its uses. The
/// exception is the uses by `followers`, which go on reading the same producer.
void exchange_producers(Value old, Value with, const std::function<bool(Node)>& followers);
/// Gives each of two built nodes the other's name. Their outputs keep theirs.
void exchange_names(Node a, Node b);
/// The node's outputs must be unused.
void remove_node(Node node);

// Annotations and order: edit_graph.cpp.
/// Drops the value's entries in value_info.
void drop_annotation(Value value);
/// Sets the element type, and the shape if `type` has one, wherever the value is declared as a
/// graph's input or output.
void set_declared_type(Value value, const Type& type);
/// Makes a subgraph return one of its own values in that position.
void set_subgraph_output(Graph subgraph, std::size_t position, Value value);
/// Adds an initializer with the elements of a Constant's output, which must be known or stored. The
/// Constant must not be in a function.
Value add_initializer(Value constant);
/// The initializer must be unused.
void remove_initializer(Value value);
/// Makes `sync_proto` write the graph's nodes in topological order.
void sort(Graph graph);
/// Brings the protos up to date with the order of the nodes and with what was removed.
void sync_proto(Model& model);

// Metadata, and queries for the pass manager: model.cpp.
void set_metadata(Model& model, std::string_view key, std::string_view text);
bool is_removed(Node node);
/// `display_name` as it was in the input file, for a node that is its own origin.
std::string_view name_at_load(Node node);
/// The graph's nodes that have one of these operators, in order. An empty list selects all nodes.
Nodes nodes_with_ops(Graph graph, const std::vector<std::string_view>& ops);
/// Counts the reads of attributes on which a function's calls disagree.
std::size_t unresolved_reads(const Model& model);

}  // namespace edit
}  // namespace onnx_fix
