#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <memory_resource>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "lib/graph/model.h"
#include "lib/graph/protos.h"
#include "lib/schema/operator.h"
#include "lib/tensor/proto.h"

// What the handles point at. For lib/graph only.

namespace onnx_fix {

/// The name of each Role in the metadata.
inline constexpr std::array<std::string_view, 4> role_names{"original", "rewritten", "corrected",
                                                            "helper"};

/// Interned, so equal types have equal addresses. Null stands for an unknown type.
struct TypeEntry {
  onnx::TypeProto proto;
  Type type;
};
using TypeList = std::vector<const TypeEntry*>;

/// The elements of a small value. Those of a shape may be only partly known.
struct Known {
  Shape ints;
  std::vector<double> reals;
  std::vector<std::string> strings;
  bool operator==(const Known&) const = default;
};

struct ValueData {
  std::string name;
  GraphData* graph = nullptr;
  NodeData* producer = nullptr;
  const onnx::TensorProto* initializer = nullptr;
  const onnx::SparseTensorProto* sparse_initializer = nullptr;
  /// Its entry among the graph's inputs or outputs, or failing that in value_info.
  onnx::ValueInfoProto* declared = nullptr;
  absl::InlinedVector<Use, 1> uses;
  std::vector<GraphData*> output_of;
  const TypeEntry* type = nullptr;
  const TypeEntry* type_at_load = nullptr;
  const TypeEntry* type_at_last_commit = nullptr;
  std::shared_ptr<const Known> known;
  bool is_input = false;
  bool is_undefined = false;
  bool is_removed = false;
  /// Its value_info entries go when the proto is next brought up to date.
  bool annotation_dropped = false;
};

struct NodeData {
  struct Input {
    ValueData* value = nullptr;
    std::size_t use = 0;  // where in the value's uses, for removal in constant time
  };

  // The fields that every rule reads come first, so that they share a cache line.
  std::string_view op;  // interned
  bool in_default_domain = true;
  bool is_removed = false;
  std::unique_ptr<Fault> fault;
  Operator definition;
  onnx::NodeProto* proto = nullptr;
  GraphData* graph = nullptr;

  absl::InlinedVector<Input, 2> inputs;
  absl::InlinedVector<ValueData*, 2> outputs;
  std::vector<GraphData*> subgraphs;
  GraphData* callee = nullptr;
  NodeData* origin = nullptr;
  /// For a new node: the one that it goes before. Null for the end of its graph.
  const NodeData* place = nullptr;
  /// A node without a name is known by this value's name. A replacement inherits it.
  const ValueData* first_output_at_load = nullptr;
  /// The rule that last built or edited it in this run, or under which its fault appeared.
  std::string_view blamed;
  std::size_t position = 0;
  Role role = Role::original;
  bool is_built = false;
  bool is_edited = false;
  bool is_origin = false;
  bool is_retired = false;
  bool is_postponed = false;
  bool in_cycle = false;
  bool redefines_a_name = false;
  /// At load it had a fault, or an input that a fault or a missing type made unreliable.
  bool suspect_at_load = false;
  bool corrects_results = false;
};

inline void place_before(NodeData& built, const NodeData& other) {
  built.place = &other;
  built.position = other.position;
}

inline bool is_unread(const ValueData* value) {
  return value == nullptr || (value->uses.empty() && value->output_of.empty());
}
inline bool is_orphan(const NodeData& node) { return std::ranges::all_of(node.outputs, is_unread); }

/// The attributes that a function's body sees. An entry is null if the calls disagree on it.
using BoundAttributes = std::map<std::string, const onnx::AttributeProto*, std::less<>>;

struct GraphData {
  ModelData* model = nullptr;
  // One of the two is set.
  onnx::GraphProto* proto = nullptr;
  onnx::FunctionProto* function = nullptr;
  NodeData* owner = nullptr;
  std::string owner_attribute;
  GraphData* root = nullptr;

  /// In order once `sort_nodes` has run. Until then it may hold removed nodes.
  std::vector<NodeData*> nodes;
  /// Each node's interned operator as of the last sort, so that a rule finds its nodes without
  /// reading the others.
  std::vector<const char*> ops;
  std::vector<ValueData*> inputs;
  std::vector<ValueData*> outputs;
  std::vector<ValueData*> initializers;
  absl::flat_hash_map<std::string_view, ValueData*> values;

  bool sorted_in_file = true;
  bool needs_sorting = false;
  /// The proto lags behind the index: `sync_proto` has work to do.
  bool needs_sync = false;
  /// A branch that a constant condition never takes.
  bool is_unreachable = false;

  // For a function.
  /// May also hold nodes that were removed, or that now call another function.
  std::vector<NodeData*> callers;
  BoundAttributes bound;
  /// The function in the file that this one is a specialised copy of; null for that one itself.
  GraphData* copy_of = nullptr;
  bool calls_differ = false;
  /// The body has the types of one call, or of calls that have changed since.
  bool is_stale = false;
  bool was_called_at_load = false;
  bool is_being_inferred = false;
};

/// The outputs' types for one combination of operator, attributes and inputs.
struct Inferred {
  TypeList outputs;
  std::optional<Fault> fault;
};

/// The work that the edits of the current repair have left to do.
struct Journal {
  std::string_view rule;
  std::function<void(Node)> before_change;
  std::vector<NodeData*> touched;
  std::vector<ValueData*> released;
  std::vector<ValueData*> retyped;
  std::vector<ValueData*> retyped_in_stale_functions;
  /// Nodes whose inputs have become better known, by position. They are inferred again on demand.
  std::set<std::tuple<std::size_t, std::size_t, NodeData*>> postponed;
  std::size_t next_in_queue = 0;
  /// Some function has new results or faults, and its calls have not been inferred again.
  bool calls_stale = false;
};

struct ModelData {
  Model* handle = nullptr;
  onnx::ModelProto* proto = nullptr;
  const TensorStore* store = nullptr;

  // Values and nodes have separate pools, so that a walk over the nodes reads memory at an even
  // stride.
  std::pmr::monotonic_buffer_resource value_memory;
  std::pmr::monotonic_buffer_resource node_memory;
  std::pmr::deque<ValueData> values{&value_memory};
  std::pmr::deque<NodeData> nodes{&node_memory};
  /// Those among them that were built and abandoned, and can be used again.
  std::vector<ValueData*> spare_values;
  std::vector<NodeData*> spare_nodes;
  std::deque<GraphData> graphs;
  GraphData* main = nullptr;
  std::vector<GraphData*> functions;
  std::unordered_map<std::string, GraphData*> function_by_id;
  std::unordered_set<std::string> op_names;
  /// Removed nodes that others name as their origin.
  std::deque<onnx::NodeProto> retired;
  std::vector<std::unique_ptr<onnx::FunctionProto>> retired_functions;
  /// Operators that the target defines in ONNX's own domain. They count as custom ones.
  std::set<std::string, std::less<>> runtime_operators;

  std::unordered_map<std::string, TypeEntry> types;
  std::unordered_map<std::string, Inferred> inferred_operators;
  std::unordered_map<std::string, Inferred> inferred_calls;
  /// How many more nodes may be inferred for function calls and loop rounds. Without a limit,
  /// nested ones would take exponential time.
  std::int64_t repeat_budget = 0;
  int call_depth = 0;

  Journal journal;
  bool is_loaded = false;
  std::uint64_t next_name = 0;
  /// Counts reads of attributes on which a function's calls disagree.
  std::size_t unresolved_reads = 0;
};

/// Resets a node or a value in place. GCC warns about assigning an empty InlinedVector.
template <class Data>
Data& renew(Data& data) {
  std::destroy_at(&data);
  return *std::construct_at(&data);
}

// index.cpp
GraphData& new_graph(ModelData& model, NodeData* owner);
ValueData& new_value(GraphData& graph, std::string name);
NodeData& new_node(GraphData& graph, onnx::NodeProto& proto);
void index_model(ModelData& model);
GraphData& index_function(ModelData& model, onnx::FunctionProto& function);
void link_callee(NodeData& node, GraphData* function);
void link_input(NodeData& node, std::size_t position, ValueData* value);
ValueData* find_value(const GraphData* graph, std::string_view name);
/// Unique in the model, and derived from `stem`.
std::string fresh_name(ModelData& model, std::string_view stem);

// types.cpp
/// Null for a type that says nothing.
const TypeEntry* intern_type(ModelData& model, const onnx::TypeProto& proto);
const TypeEntry* intern_type(ModelData& model, const Type& type);
const TypeEntry* stored_type(ModelData& model, const onnx::TensorProto& tensor);

// order.cpp
/// Sorts the graph's list of nodes, and drops the removed ones from it.
void sort_nodes(GraphData& graph);
/// The values that a node reads, itself or in its subgraphs.
void for_each_read(const NodeData& node, const std::function<void(ValueData&)>& visit);

// handles.cpp
/// What `later_schema` gives, with ONNX's own schema.
Operator later_definition(Node node);
/// Follows a reference to the caller's attribute. Null if absent, or if the calls disagree.
const onnx::AttributeProto* find_attribute(const NodeData& node, std::string_view name);

}  // namespace onnx_fix
