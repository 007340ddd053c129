// Types the calls and the bodies of model-local functions.

#include <fmt/format.h>

#include <algorithm>

#include "lib/graph/detail/inference.h"

namespace onnx_fix {
namespace {

// Deeper calls get unknown types, which keeps the stack small.
constexpr int max_inferred_call_depth = 48;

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
  function.is_stale = model.journal.calls_stale = true;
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

std::string call_signature(Node call) {
  std::string text = attributes_text(bind_attributes(*call.data()));
  for (const Value input : call.inputs()) {
    text += fmt::format("|{}:{}", input.dtype(), input.rank().value_or(-1));
  }
  return text;
}

std::vector<GraphData*> acyclic_functions(const ModelData& model) {
  std::unordered_map<const GraphData*, std::size_t> waiting;
  std::unordered_map<const GraphData*, std::vector<GraphData*>> callees;
  std::vector<GraphData*> order{model.main};
  for (auto* function : model.functions) {
    const Nodes calls = calls_of(Graph(function));
    for (const Node call : calls) callees[call.graph().root().data()].push_back(function);
    waiting[function] = calls.size();
    if (calls.empty()) order.push_back(function);
  }
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (auto* callee : callees[order[i]]) {
      if (--waiting[callee] == 0) order.push_back(callee);
    }
  }
  order.erase(order.begin());
  return order;
}

void infer_for_all_calls(GraphData& function) {
  const Nodes calls = calls_of(Graph(&function));
  TypeList inputs;
  BoundAttributes bound;
  function.calls_differ = false;
  if (calls.empty()) {
    for (const auto& name : function.function->attribute()) bound[name] = nullptr;
    for (const auto& fallback : function.function->attribute_proto())
      bound[fallback.name()] = nullptr;
  } else {
    inputs = input_types(*calls.front().data());
    bound = bind_attributes(*calls.front().data());
  }
  const auto signature = calls.empty() ? "" : call_signature(calls.front());
  for (const Node call : calls) {
    auto types = input_types(*call.data());
    types.resize(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = join_types(*function.model, inputs[i], types[i]);
    }
    join_attributes(bound, bind_attributes(*call.data()));
    function.calls_differ |= call_signature(call) != signature;
  }
  function.bound = std::move(bound);
  infer_body(function, inputs);
  function.is_stale = false;
}

void refresh_function(GraphData& function) {
  auto& model = *function.model;
  if (!function.is_stale || model.call_depth >= max_inferred_call_depth) return;
  function.is_stale = false;  // which also ends a recursion
  ++model.call_depth;
  for (const Node call : calls_of(Graph(&function))) refresh_function(*call.graph().root().data());
  --model.call_depth;
  infer_for_all_calls(function);
}

void infer_functions(ModelData& model) {
  for (auto* function : model.functions) function->is_stale = true;
  for (auto* function : acyclic_functions(model)) infer_for_all_calls(*function);
  // The remaining functions are recursive, or are called by a recursive one.
  for (auto* function : model.functions) {
    if (function->is_stale) infer_for_all_calls(*function);
  }
  for (auto* function : model.functions) function->is_stale = false;
}

}  // namespace onnx_fix
