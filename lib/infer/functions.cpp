// Model-local functions: typing their calls and bodies, and cloning them.

#include <fmt/format.h>

#include <algorithm>

#include "lib/graph/edit.h"
#include "lib/infer/detail/inference.h"

namespace onnx_fix {
namespace {

// Deeper calls get unknown types, which keeps the stack small.
constexpr int max_inferred_call_depth = 48;

using CallsByFunction = std::unordered_map<const GraphData*, std::vector<NodeData*>>;

BoundAttributes bind_attributes(const NodeData& call) {
  BoundAttributes bound;
  for (const auto& fallback : call.callee->function->attribute_proto()) {
    bound[fallback.name()] = &fallback;
  }
  for (const auto& attribute : call.proto->attribute()) {
    const auto unresolved = call.graph->model->unresolved_reads;
    const auto* given = find_attribute(call, attribute.name());
    if (given != nullptr || call.graph->model->unresolved_reads != unresolved) {
      bound[attribute.name()] = given;
    }
  }
  return bound;
}

std::string attribute_text(const onnx::AttributeProto* attribute) {
  if (attribute == nullptr) return "?";
  auto unnamed = *attribute;
  unnamed.clear_name();
  return unnamed.SerializeAsString();
}

std::string attributes_text(const BoundAttributes& bound) {
  std::string text;
  for (const auto& [name, attribute] : bound) text += name + '=' + attribute_text(attribute);
  return text;
}

// Calls with the same signature can share a body that a rule has repaired.
std::string call_signature(NodeData& call) {
  std::string text = attributes_text(bind_attributes(call));
  for (const Value input : Node(&call).inputs()) {
    text += fmt::format("|{}:{}", input.dtype(), input.rank().value_or(-1));
  }
  return text;
}

void for_each_nested_node(const GraphData& graph, const std::function<void(NodeData&)>& visit) {
  for (auto* node : graph.nodes) {
    if (node->is_removed) continue;
    visit(*node);
    for (const auto* subgraph : node->subgraphs) for_each_nested_node(*subgraph, visit);
  }
}

CallsByFunction find_calls(const ModelData& model) {
  CallsByFunction calls;
  const auto note = [&](NodeData& node) {
    if (node.callee != nullptr) calls[node.callee].push_back(&node);
  };
  for_each_nested_node(*model.main, note);
  for (const auto* function : model.functions) for_each_nested_node(*function, note);
  return calls;
}

/// Without the functions that a recursion reaches.
std::vector<GraphData*> acyclic_order(const ModelData& model, CallsByFunction& calls) {
  std::unordered_map<const GraphData*, std::size_t> waiting;
  std::vector<GraphData*> order{model.main};
  for (auto* function : model.functions) {
    waiting[function] = calls[function].size();
    if (calls[function].empty()) order.push_back(function);
  }
  for (std::size_t i = 0; i < order.size(); ++i) {
    for_each_nested_node(*order[i], [&](const NodeData& node) {
      if (node.callee != nullptr && --waiting[node.callee] == 0) order.push_back(node.callee);
    });
  }
  order.erase(order.begin());
  return order;
}

std::vector<GraphData*> callers_first(const ModelData& model, CallsByFunction& calls) {
  auto order = acyclic_order(model, calls);
  const std::unordered_set<const GraphData*> placed(order.begin(), order.end());
  for (auto* function : model.functions) {
    if (!placed.contains(function)) order.push_back(function);
  }
  return order;
}

TypeList infer_body(GraphData& function, const TypeList& inputs) {
  function.is_being_inferred = true;
  ++function.model->call_depth;
  auto outputs = infer_graph(function, inputs);
  --function.model->call_depth;
  function.is_being_inferred = false;
  return outputs;
}

void join_attributes(BoundAttributes& joined, const BoundAttributes& other) {
  for (const auto& entry : other) joined.try_emplace(entry.first, nullptr);
  for (auto& [name, attribute] : joined) {
    const auto found = other.find(name);
    if (found == other.end() || attribute_text(found->second) != attribute_text(attribute)) {
      attribute = nullptr;
    }
  }
}

void infer_for_all_calls(GraphData& function, const std::vector<NodeData*>& calls) {
  TypeList inputs;
  BoundAttributes bound;
  function.calls_differ = false;
  if (calls.empty()) {
    for (const auto& name : function.function->attribute()) bound[name] = nullptr;
    for (const auto& fallback : function.function->attribute_proto())
      bound[fallback.name()] = nullptr;
  } else {
    inputs = input_types(*calls.front());
    bound = bind_attributes(*calls.front());
  }
  const auto signature = calls.empty() ? "" : call_signature(*calls.front());
  for (auto* call : calls) {
    auto types = input_types(*call);
    types.resize(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = join_types(*function.model, inputs[i], types[i]);
    }
    join_attributes(bound, bind_attributes(*call));
    function.calls_differ |= call_signature(*call) != signature;
  }
  function.bound = std::move(bound);
  infer_body(function, inputs);
}

// Cloned nodes answer for what their originals had at load.
void inherit_history(GraphData& clone, const GraphData& source) {
  std::vector<NodeData*> originals;
  for_each_nested_node(source, [&](NodeData& node) { originals.push_back(&node); });
  std::size_t next = 0;
  for_each_nested_node(clone, [&](NodeData& node) {
    node.corrects_results = originals.at(next++)->corrects_results;
    node.suspect_at_load = true;
  });
}

GraphData& clone_function(const GraphData& source) {
  auto& model = *source.model;
  auto& proto = *model.proto->add_functions();
  proto = *source.function;
  proto.set_name(fresh_name(model, proto.name()));
  auto& clone = index_function(model, proto);
  inherit_history(clone, source);
  return clone;
}

}  // namespace

Inferred infer_call(NodeData& node) {
  auto& model = *node.graph->model;
  auto& function = *node.callee;
  if (function.is_being_inferred) {
    return {.fault = Fault{Fault::Kind::cycle, "the function calls itself, in a cycle"}};
  }
  const auto inputs = input_types(node);
  auto bound = bind_attributes(node);
  auto key = fmt::format("{}{}", fmt::ptr(&function), attributes_text(bound));
  for (const auto* type : inputs) key += fmt::format("|{}", fmt::ptr(type));
  model.journal.functions_stale = true;
  if (const auto found = model.inferred_calls.find(key); found != model.inferred_calls.end()) {
    return found->second;
  }
  if (model.call_depth >= max_inferred_call_depth || model.repeat_budget < 0) return {};

  function.bound = std::move(bound);
  Inferred result{.outputs = infer_body(function, inputs)};
  // A fault that shows only at this call's types would be lost among those of all calls.
  for (auto* inner : function.nodes) {
    if (!inner->fault || result.fault) continue;
    result.fault = {inner->fault->kind,
                    fmt::format("in the function, {} \"{}\": {}", inner->op,
                                display_name(Node(inner)), inner->fault->message)};
  }
  return model.inferred_calls[key] = result;
}

void infer_functions(ModelData& model) {
  if (model.functions.empty()) return;
  auto calls = find_calls(model);
  for (auto* function : callers_first(model, calls))
    infer_for_all_calls(*function, calls[function]);
}

bool infer::clone_for_each_signature(Graph graph) {
  constexpr std::size_t max_functions = 10'000;  // ONNX's checker takes no more
  auto& function = *graph.root().data();
  auto& model = *function.model;
  if (function.function == nullptr || model.functions.size() > max_functions / 2) return false;
  auto calls = find_calls(model);
  // Each clone of a recursion would call for another.
  if (std::ranges::count(acyclic_order(model, calls), &function) == 0) return false;
  if (!function.calls_differ) {
    // The difference may lie with whoever calls the callers.
    return std::ranges::any_of(calls[&function], [](const NodeData* call) {
      return call->graph->root->calls_differ && clone_for_each_signature(Graph(call->graph));
    });
  }
  edit::sync_proto(*model.handle);
  std::map<std::string, GraphData*> bodies{{call_signature(*calls[&function].front()), &function}};
  for (auto* call : calls[&function]) {
    auto*& body = bodies[call_signature(*call)];
    if (body == nullptr) body = &clone_function(function);
    if (body != call->callee) link_callee(*call, body);
    call->proto->set_op_type(body->function->name());
    call->op = *model.op_names.insert(body->function->name()).first;
    call->graph->needs_sorting = true;  // which brings its list of operators up to date
  }
  all(*model.handle);
  return true;
}

}  // namespace onnx_fix
