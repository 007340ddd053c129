// Commits a repair: removes orphans, infers types downstream, and drops false annotations.

#include <algorithm>
#include <iterator>
#include <limits>
#include <set>

#include "lib/graph/detail/inference.h"
#include "lib/graph/edit.h"
#include "lib/tensor/proto.h"

namespace onnx_fix {
namespace {

void remove_orphans(Journal& journal) {
  while (!journal.released.empty()) {
    auto* value = journal.released.back();
    journal.released.pop_back();
    if (!is_unread(value) || value->is_input || value->is_removed) continue;
    if (value->initializer != nullptr) {
      edit::remove_initializer(Value(value));
    } else if (value->producer != nullptr && is_orphan(*value->producer)) {
      edit::remove_node(Node(value->producer));
    }
  }
}

/// Whether all that `before` says of a value still holds.
bool still_holds(const TypeEntry* before, const TypeEntry* after) {
  if (before == nullptr || before == after) return true;
  if (after == nullptr || before->type.kind != Type::Kind::tensor ||
      before->type.dtype != after->type.dtype)
    return false;
  const auto& was = before->type.shape;
  const auto& is = after->type.shape;
  return !was || (is && std::ranges::equal(*was, *is, [](const Dim& a, const Dim& b) {
                    return a == Dim{} || a == b;
                  }));
}

/// Nodes to infer again, earliest first, so that each is met about once.
class Worklist {
 public:
  explicit Worklist(ModelData& model) : model_(model), journal_(model.journal) {}

  void add(NodeData* node) {
    if (node->is_removed || !queued_.insert(node).second) return;
    queue_.emplace(node->position, journal_.next_in_queue++, node);
  }

  void run() {
    while (!queue_.empty()) {
      auto* node = std::get<NodeData*>(queue_.extract(queue_.begin()).value());
      queued_.erase(node);
      update(*node);
    }
    if (std::exchange(results_changed_, false)) infer::all(*model_.handle);
  }

  void run_postponed(std::size_t last_position) {
    auto& postponed = journal_.postponed;
    while (!postponed.empty() && std::get<0>(*postponed.begin()) <= last_position) {
      auto* node = std::get<NodeData*>(postponed.extract(postponed.begin()).value());
      node->is_postponed = false;
      add(node);
      run();
    }
  }

 private:
  void update(NodeData& node) {
    std::vector<std::pair<const TypeEntry*, bool>> before;
    for (const auto* output : node.outputs) {
      before.emplace_back(output != nullptr ? output->type : nullptr,
                          output != nullptr && output->known);
    }
    const bool had_fault = node.fault != nullptr;
    const bool changed = infer_node(node);
    // A change to the types or faults of a function's body also changes its calls.
    if (node.graph->root->function != nullptr &&
        (changed || had_fault != (node.fault != nullptr))) {
      journal_.calls_stale = true;
    }
    // A Constant's elements are decoded on demand, so its readers may learn more than `changed`
    // says.
    const bool is_news = changed || Node(&node).is("Constant");
    for (std::size_t i = 0; is_news && i < node.outputs.size(); ++i) {
      if (node.outputs[i] == nullptr) continue;
      const auto [type, had_elements] = before[i];
      add_readers(*node.outputs[i], !had_elements && still_holds(type, node.outputs[i]->type));
    }
  }

  void add_readers(ValueData& value, bool can_wait) {
    // A Concat of thousands of repaired values is inferred once, and not once for each.
    constexpr std::size_t many_inputs = 64;
    const auto schedule = [&](NodeData* reader) {
      if (!can_wait && reader->inputs.size() < many_inputs) {
        add(reader);
      } else if (!std::exchange(reader->is_postponed, true)) {
        journal_.postponed.emplace(reader->position, journal_.next_in_queue++, reader);
      }
    };
    for (const Use& use : value.uses) schedule(use.node.data());
    for (const auto* graph : value.output_of) {
      if (graph->owner != nullptr) schedule(graph->owner);
      results_changed_ |= graph->function != nullptr && !graph->is_stale && !can_wait &&
                          contradicts(Value(&value).type(), value.type_at_last_commit != nullptr
                                                                ? value.type_at_last_commit->type
                                                                : Type{});
    }
  }

  ModelData& model_;
  Journal& journal_;
  std::set<std::tuple<std::size_t, std::size_t, NodeData*>> queue_;
  std::unordered_set<const NodeData*> queued_;
  /// Some function now returns other types than its calls have.
  bool results_changed_ = false;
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
  // An element type that was already contradicted may be the evidence for a later repair.
  const bool was_contradicted = before != nullptr && declared->dtype != DType::unknown &&
                                declared->dtype != before->type.dtype;
  if (was_contradicted && declared->dtype != handle.dtype()) return;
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

/// The values of a stale function are postponed, since they have the types of just one call.
infer::Consequences reconcile_annotations(Journal& journal) {
  infer::Consequences consequences;
  for (auto* value : std::exchange(journal.retyped, {})) {
    if (value->graph->root->is_stale) {
      journal.retyped_in_stale_functions.push_back(value);
    } else {
      reconcile_annotation(*value, consequences.retyped_outputs);
    }
  }
  return consequences;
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
  Worklist worklist(model.data());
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
  journal.rule = {};
  return reconcile_annotations(journal);
}

void catch_up(Node node) {
  auto& model = *node.data()->graph->model;
  if (!model.journal.postponed.empty()) Worklist(model).run_postponed(node.data()->position);
  // The worklist may have followed a call into the node's own function, and made it stale.
  refresh_function(*node.data()->graph->root);
}

void catch_up(Graph graph) {
  Worklist(*graph.data()->model).run_postponed(std::numeric_limits<std::size_t>::max());
  refresh_function(*graph.data()->root);
}

Consequences settle(Model& model) {
  auto& journal = model.data().journal;
  catch_up(model.main_graph());
  if (journal.calls_stale) all(model);
  std::ranges::copy(std::exchange(journal.retyped_in_stale_functions, {}),
                    std::back_inserter(journal.retyped));
  return reconcile_annotations(journal);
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
