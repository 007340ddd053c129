// What follows from a repair's edits: orphans, new types downstream, annotations made false.

#include <algorithm>
#include <set>

#include "lib/graph/edit.h"
#include "lib/infer/detail/inference.h"
#include "lib/tensor/proto.h"

namespace onnx_fix {
namespace {

void remove_orphans(Journal& journal) {
  while (!journal.released.empty()) {
    auto* value = journal.released.back();
    journal.released.pop_back();
    if (!is_unread(value) || value->is_input || value->is_removed) continue;
    if (value->initializer != nullptr) {
      value->is_removed = true;
      edit::drop_annotation(Value(value));
    } else if (value->producer != nullptr && is_orphan(*value->producer)) {
      edit::remove_node(Node(value->producer));
    }
  }
}

/// Nodes to infer again, earliest first, so that each is met about once.
class Worklist {
 public:
  void add(NodeData* node) {
    if (node->is_removed || !queued_.insert(node).second) return;
    queue_.emplace(node->position, order_++, node);
  }

  void run() {
    while (!queue_.empty()) {
      auto* node = std::get<NodeData*>(*queue_.begin());
      queue_.erase(queue_.begin());
      queued_.erase(node);
      if (node->graph->root->function != nullptr) node->graph->model->inferred_calls.clear();
      const bool had_fault = node->fault != nullptr;
      const bool changed = infer_node(*node);
      // The calls of a function share in the faults of its body.
      if (had_fault != (node->fault != nullptr) && node->graph->function != nullptr) {
        node->graph->model->journal.functions_stale = true;
      }
      if (!changed) continue;
      for (const auto* output : node->outputs) {
        if (output != nullptr) add_readers(*output);
      }
    }
  }

 private:
  void add_readers(const ValueData& value) {
    for (const Use& use : value.uses) add(use.node.data());
    for (const auto* graph : value.output_of) {
      if (graph->owner != nullptr) add(graph->owner);
      if (graph->function != nullptr) graph->model->journal.functions_stale = true;
    }
  }

  std::set<std::tuple<std::size_t, std::size_t, NodeData*>> queue_;
  std::unordered_set<const NodeData*> queued_;
  std::size_t order_ = 0;
};

// The declared shape keeps its names for sizes, where the new type allows it.
Type corrected_declaration(const Type& declared, const Type& actual) {
  Type same_dtype = declared;
  same_dtype.dtype = actual.dtype;
  if (contradicts(same_dtype, actual)) return actual;
  return {.kind = Type::Kind::tensor, .dtype = actual.dtype};
}

void reconcile_annotation(ValueData& value, Values& retyped_outputs) {
  const auto* before = std::exchange(value.type_at_last_commit, value.type);
  if (before == value.type || value.type == nullptr || value.is_removed) return;
  const Value handle(&value);
  const auto declared = handle.declared_type();
  if (!declared || !contradicts(*declared, handle.type())) return;
  // An element type that was at odds before may be the evidence for a repair still to come.
  const bool was_at_odds = before != nullptr && declared->dtype != DType::unknown &&
                           declared->dtype != before->type.dtype;
  if (was_at_odds && declared->dtype != handle.dtype()) return;
  if (!handle.is_graph_output() && !value.is_input) {
    edit::drop_annotation(handle);
    return;
  }
  // Merely knowing more than before does not prove the model's interface wrong.
  const bool is_interface = handle.graph().is_main();
  if (is_interface && (before == nullptr || !contradicts(before->type, handle.type()))) return;
  if (handle.type().kind != Type::Kind::tensor) return;
  edit::set_declared_type(handle, corrected_declaration(*declared, handle.type()));
  if (is_interface) retyped_outputs.push_back(handle);
}

bool holds_correction(const NodeData& node, std::unordered_map<const GraphData*, bool>& seen);

bool holds_correction(const GraphData& graph, std::unordered_map<const GraphData*, bool>& seen) {
  constexpr int max_depth = 200;
  if (const auto found = seen.find(&graph); found != seen.end()) return found->second;
  if (graph.model->call_depth > max_depth) return true;
  seen[&graph] = false;
  ++graph.model->call_depth;
  const bool holds = std::ranges::any_of(
      graph.nodes, [&](const NodeData* node) { return holds_correction(*node, seen); });
  --graph.model->call_depth;
  return seen[&graph] = holds;
}

bool holds_correction(const NodeData& node, std::unordered_map<const GraphData*, bool>& seen) {
  return node.corrects_results ||
         (node.callee != nullptr && holds_correction(*node.callee, seen)) ||
         std::ranges::any_of(node.subgraphs, [&](const GraphData* graph) {
           return holds_correction(*graph, seen);
         });
}

}  // namespace

namespace infer {

void begin(Model& model, std::string_view rule, std::function<void(Node)> before_change) {
  auto& journal = model.data().journal;
  journal.rule = rule;
  journal.before_change = std::move(before_change);
  journal.touched.clear();
}

Consequences finish(Model& model, const Nodes& built, bool corrects_results) {
  auto& journal = model.data().journal;
  Worklist worklist;
  for (const Node node : built) {
    node.data()->corrects_results |= corrects_results;
    for (auto* output : node.data()->outputs) journal.released.push_back(output);
  }
  remove_orphans(journal);
  journal.before_change = nullptr;
  for (auto* node : journal.touched) {
    node->corrects_results |= corrects_results;
    worklist.add(node);
  }
  journal.touched.clear();
  worklist.run();
  if (journal.functions_stale) all(model);

  Consequences consequences;
  for (auto* value : std::exchange(journal.retyped, {})) {
    reconcile_annotation(*value, consequences.retyped_outputs);
  }
  journal.rule = {};
  return consequences;
}

void abandon(const Nodes& built) {
  if (built.empty()) return;
  auto& model = built.front().graph().model();
  for (const Node node : built) edit::remove_node(node);
  // What was unused before the rule looked at it stays.
  model.data().journal.released.clear();
  if (model.data().journal.functions_stale) all(model);
}

Values corrected_outputs(const Model& model) {
  std::unordered_map<const GraphData*, bool> seen;
  const Graph graph = model.main_graph();
  const Nodes nodes = graph.nodes();
  std::vector<bool> reached(nodes.size());
  const auto is_reached = [&](const ValueData& value) {
    const NodeData* producer = value.producer;
    return producer != nullptr && value.graph == graph.data() && !producer->is_removed &&
           reached[producer->position];
  };
  for (const Node node : nodes) {
    bool reaches = holds_correction(*node.data(), seen);
    for_each_read(*node.data(), [&](const ValueData& value) { reaches |= is_reached(value); });
    reached[node.data()->position] = reaches;
  }
  auto outputs = graph.outputs();
  std::erase_if(outputs, [&](Value output) { return !is_reached(*output.data()); });
  return outputs;
}

}  // namespace infer
}  // namespace onnx_fix
