#include "lib/graph/infer/specialize.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "lib/graph/detail/inference.h"
#include "lib/graph/edit.h"
#include "lib/graph/generated_name.h"

namespace onnx_fix {
namespace {

void collect_nodes(const GraphData& graph, std::vector<NodeData*>& nodes) {
  for (auto* node : graph.nodes) {
    if (node->is_removed) continue;
    nodes.push_back(node);
    for (const auto* subgraph : node->subgraphs) collect_nodes(*subgraph, nodes);
  }
}

std::vector<NodeData*> nested_nodes(const GraphData& graph) {
  std::vector<NodeData*> nodes;
  collect_nodes(graph, nodes);
  return nodes;
}

GraphData* family_of(GraphData* function) {
  return function->copy_of != nullptr ? function->copy_of : function;
}

GraphData& copy_function(GraphData& source) {
  auto& model = *source.model;
  auto& proto = *model.proto->add_functions();
  proto = *source.function;
  proto.set_name(fresh_name(model, proto.name()));
  auto& copy = index_function(model, proto);
  copy.copy_of = family_of(&source);
  copy.was_called_at_load = true;

  // A finding in the copy is about the node in the user's file.
  const auto originals = nested_nodes(source);
  std::size_t next = 0;
  for (auto* node : nested_nodes(copy)) {
    const NodeData& original = *originals.at(next++);
    node->origin = original.origin;
    node->origin->is_origin = true;
    node->role = original.role;
    node->corrects_results = original.corrects_results;
    node->suspect_at_load = true;
  }
  return copy;
}

void redirect_call(Node call, GraphData& function) {
  auto& data = *call.data();
  if (data.callee == &function) return;
  link_callee(data, &function);
  data.proto->set_op_type(function.function->name());
  data.op = *function.model->op_names.insert(function.function->name()).first;
  data.graph->needs_sorting = true;  // which brings its list of operators up to date
}

/// Infers all types and leaves the annotations alone, since no function's body has changed.
void infer_without_consequences(Model& model) {
  infer::all(model);
  for (auto* value : std::exchange(model.data().journal.retyped, {})) {
    value->type_at_last_commit = value->type;
  }
}

/// Numbers the names that repairs made up in order of appearance.
class NameNumbering {
 public:
  template <class Body>
  void renumber(Body& body) {
    for (auto& node : *body.mutable_node()) {
      rename(*node.mutable_name());
      for (auto& name : *node.mutable_input()) rename(name);
      for (auto& name : *node.mutable_output()) rename(name);
      for (auto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) renumber_subgraph(*attribute.mutable_g());
      }
    }
  }

 private:
  void renumber_subgraph(onnx::GraphProto& graph) {
    rename(*graph.mutable_name());
    for (auto& input : *graph.mutable_input()) rename(*input.mutable_name());
    for (auto& output : *graph.mutable_output()) rename(*output.mutable_name());
    renumber(graph);
  }

  void rename(std::string& name) {
    if (!is_generated_name(name)) return;
    name = std::string(name_marker) +
           std::to_string(numbers_.try_emplace(name, numbers_.size()).first->second);
  }

  std::unordered_map<std::string, std::size_t> numbers_;
};

std::string canonical_text(const GraphData& function) {
  onnx::FunctionProto proto = *function.function;
  proto.clear_name();
  NameNumbering().renumber(proto);
  return proto.SerializeAsString();
}

void retire_function(GraphData& function, std::unordered_set<const GraphData*>& gone) {
  gone.insert(&function);
  for (auto* node : nested_nodes(function)) node->is_removed = node->is_retired = true;
}

void remove_functions(ModelData& model, const std::unordered_set<const GraphData*>& gone) {
  std::unordered_set<const onnx::FunctionProto*> protos;
  for (const auto* function : gone) protos.insert(function->function);
  std::erase_if(model.functions,
                [&](const GraphData* function) { return gone.contains(function); });
  std::erase_if(model.function_by_id,
                [&](const auto& entry) { return gone.contains(entry.second); });
  auto& field = *model.proto->mutable_functions();
  std::stable_partition(field.pointer_begin(), field.pointer_end(),
                        [&](const onnx::FunctionProto* proto) { return !protos.contains(proto); });
  // Findings may still ask their nodes for names and source lines.
  for (std::size_t i = 0; i < gone.size(); ++i)
    model.retired_functions.emplace_back(field.ReleaseLast());
}

}  // namespace

bool infer::specialize_functions(Model& model) {
  auto& data = model.data();
  if (std::ranges::none_of(data.functions, &GraphData::calls_differ)) return false;
  edit::sync_proto(model);

  // Nested calls can ask for exponentially many copies, and ONNX's checker takes 10,000 functions.
  constexpr std::size_t max_functions = 5'000;
  constexpr std::size_t max_copied_nodes = 200'000;
  const std::size_t functions_before = data.functions.size();
  std::size_t copied_nodes = 0;
  for (auto* function : acyclic_functions(data)) {
    std::map<std::string, GraphData*> bodies;
    for (const Node call : calls_of(Graph(function))) {
      auto*& body = bodies[call_signature(call)];
      const bool has_room =
          data.functions.size() < max_functions && copied_nodes < max_copied_nodes;
      if (body == nullptr) {
        body = bodies.size() > 1 && has_room ? &copy_function(*function) : function;
        copied_nodes += body != function ? body->nodes.size() : 0;
      }
      redirect_call(call, *body);
    }
    for (auto* body : bodies | std::views::values) infer_for_all_calls(*body);
  }
  infer_without_consequences(model);
  return data.functions.size() > functions_before;
}

bool infer::drop_orphaned_functions(Model& model) {
  auto& data = model.data();
  const auto is_orphaned = [](GraphData* function) {
    return function->was_called_at_load && calls_of(Graph(function)).empty();
  };
  if (std::ranges::none_of(data.functions, is_orphaned)) return false;
  edit::sync_proto(model);
  std::unordered_set<const GraphData*> gone;
  for (auto* function : acyclic_functions(data)) {
    if (is_orphaned(function)) retire_function(*function, gone);
  }
  if (gone.empty()) return false;
  remove_functions(data, gone);
  infer_without_consequences(model);
  return true;
}

bool infer::fold_functions(Model& model) {
  auto& data = model.data();
  const auto is_copy = [](const GraphData* function) { return function->copy_of != nullptr; };
  if (std::ranges::none_of(data.functions, is_copy)) return false;
  edit::sync_proto(model);

  std::unordered_set<const GraphData*> gone;
  const auto order = acyclic_functions(data);
  // Two copies are alike only once the functions that they call have been merged.
  std::unordered_map<const GraphData*, std::vector<GraphData*>> families;
  for (auto* function : data.functions) families[family_of(function)].push_back(function);
  std::unordered_map<const GraphData*, std::size_t> waiting;
  for (auto* function : std::views::reverse(order)) {
    const auto& family = families[family_of(function)];
    if (gone.contains(function) || ++waiting[family_of(function)] < family.size() ||
        family.size() < 2)
      continue;
    std::unordered_map<std::string, GraphData*> by_text;
    for (auto* member : family) {
      auto* kept = by_text.try_emplace(canonical_text(*member), member).first->second;
      if (kept == member) continue;
      for (const Node call : calls_of(Graph(member))) redirect_call(call, *kept);
      retire_function(*member, gone);
    }
  }
  if (gone.empty()) return false;
  remove_functions(data, gone);
  infer_without_consequences(model);
  return true;
}

}  // namespace onnx_fix
