#include "lib/provenance/call_site.h"

#include <algorithm>
#include <unordered_set>
#include <utility>
#include <vector>

#include "lib/provenance/signature.h"

namespace onnx_fix::torch {
namespace {

/// Whether someone added the node after the export. Optimizers and quantizers build only nodes that
/// convert or pass on a value without a record.
bool is_hand_written(Node node) {
  return node && node.role() == Role::original && call_text(node).empty() && !node.is("Cast") &&
         !node.is("Identity") && !node.is("Constant") && !node.op().ends_with("uantizeLinear");
}

/// Whether the value is what a graph's output or a recorded reader calls `name`.
bool is_taken_for(Value value, std::string_view name) {
  return value.name() == name || output_name(value) == name ||
         std::ranges::any_of(value.uses(), [&](const Use& use) {
           const auto names = operand_names(call_head(use.node));
           return std::ranges::find(names, name) != names.end();
         });
}

/// The nodes of `member`'s call that it reaches through shared values, in no order.
Nodes connected_call_nodes(Node member) {
  Nodes found{member};
  std::unordered_set<const NodeData*> seen{member.data()};
  std::unordered_set<const ValueData*> followed;
  const auto visit = [&](Node node) {
    if (same_call(node, member) && seen.insert(node.data()).second) found.push_back(node);
  };
  const auto follow = [&](Value value) {
    if (!followed.insert(value.data()).second) return;
    visit(value.producer());
    // A constant may be shared by the whole model.
    if (value.is_stored_constant()) return;
    for (const Use& use : value.uses()) visit(use.node);
  };
  for (std::size_t next = 0; next < found.size();) {
    const Node node = found[next++];
    std::ranges::for_each(node.inputs(), follow);
    std::ranges::for_each(node.outputs(), follow);
  }
  return found;
}

Nodes producers_first(const Nodes& nodes) {
  std::unordered_set<const NodeData*> waiting;
  for (const Node node : nodes) waiting.insert(node.data());
  Nodes sorted;
  std::vector<std::pair<Node, bool>> stack;  // true once the node's producers are on the stack
  for (const Node node : nodes) stack.emplace_back(node, false);
  while (!stack.empty()) {
    const auto [node, expanded] = stack.back();
    stack.pop_back();
    if (expanded) {
      sorted.push_back(node);
    } else if (waiting.erase(node.data()) != 0) {
      stack.emplace_back(node, true);
      for (const Value input : node.inputs()) stack.emplace_back(input.producer(), false);
    }
  }
  return sorted;
}

}  // namespace

bool same_call(Node a, Node b) {
  if (!a || !b || a.graph() != b.graph()) return false;
  const std::string_view text = call_text(a);
  return !text.empty() && text == call_text(b);
}

bool is_read_by_own_call(Value value) {
  return std::ranges::any_of(value.uses(),
                             [&](const Use& use) { return same_call(use.node, value.producer()); });
}

bool has_fx_name(Value value, std::string_view name) {
  if (!value || name.empty()) return false;
  const Node producer = value.producer();
  if (!producer) {
    const Value placeholder = placeholder_named(value.graph(), name);
    return placeholder ? placeholder == value : value.name() == name;
  }
  const CallHead head = call_head(producer);
  if (head.name == name) return value.name() == name || !is_read_by_own_call(value);
  // The members of a tuple are named after the getitem that picks them, which leaves no node.
  // Otherwise a graph's output may be called anything, even what FX calls another value.
  if (value.name() == name) return !head || !value.is_graph_output() || name.starts_with("getitem");
  return false;
}

bool leaves_call(Value value) {
  return value.is_graph_output() || std::ranges::any_of(value.uses(), [&](const Use& use) {
           return !same_call(use.node, value.producer());
         });
}

CallSite::CallSite(Call call, Node member)
    : call_(std::move(call)), nodes_(producers_first(connected_call_nodes(member))) {}

std::optional<CallSite> CallSite::of(Node node, std::string_view op) {
  auto call = recorded_call(node, op);
  if (!call) return std::nullopt;
  return CallSite(std::move(*call), node);
}

std::optional<CallSite> CallSite::ending_at(Node node, std::string_view op) {
  if (!op.empty() && !call_head(node).is(op)) return std::nullopt;
  if (std::ranges::none_of(node.outputs(), leaves_call)) return std::nullopt;
  auto site = of(node);
  return site && site->result().producer() == node ? site : std::nullopt;
}

Node CallSite::find(std::string_view op) const {
  const auto it = std::ranges::find_if(nodes_, [&](Node node) { return node.is(op); });
  return it == nodes_.end() ? Node{} : *it;
}

bool CallSite::touched_by(std::string_view rule) const {
  return std::ranges::any_of(nodes_, [&](Node node) { return node.built_by(rule); });
}

bool CallSite::is_patched() const {
  constexpr int most_steps = 8;
  for (Value value : results()) {
    for (int step = 0; step < most_steps; ++step) {
      const auto uses = value.uses();
      const auto edit = std::ranges::find_if(
          uses, [](const Use& use) { return is_hand_written(use.node) && !use.node.is("Shape"); });
      if (edit == uses.end()) break;
      value = edit->node.output();
      if (is_taken_for(value, call_.name)) return true;
    }
  }
  return std::ranges::any_of(inputs(), [&](Value input) {
    const Node edit = input.producer();
    return is_hand_written(edit) && (edit.is("Mul") || edit.is("Div")) &&
           has_fx_name(edit.input(0), call_.arg(0).text);
  });
}

Values CallSite::inputs() const {
  Values values;
  std::unordered_set<const ValueData*> seen;
  for (const Node node : nodes_) {
    for (const Value input : node.inputs()) {
      if (!input || same_call(input.producer(), node)) continue;
      if (seen.insert(input.data()).second) values.push_back(input);
    }
  }
  return values;
}

Value CallSite::named(std::string_view name) const {
  for (const Value input : inputs()) {
    if (input.producer() && has_fx_name(input, name)) return input;
  }
  const Graph graph = nodes_.front().graph();
  if (const Value placeholder = placeholder_named(graph, name)) return placeholder;
  const Value value = graph.find(name);
  // FX numbers the values of each branch afresh, so an outer one of that name is another value.
  return value.graph() == graph && has_fx_name(value, name) ? value : Value{};
}

Value CallSite::operand(const Argument& argument) const {
  if (argument.kind != Argument::Kind::value) return {};
  if (const Value value = named(argument.text)) return value;

  Values spare = inputs();
  for (const std::string_view name : operand_names(call_head(nodes_.front()))) {
    if (name == argument.text) continue;
    const Value other = named(name);
    if (!other) return {};
    std::erase(spare, other);
  }
  std::erase_if(spare, [](Value value) { return value.is_stored_constant(); });
  return spare.size() == 1 ? spare.front() : Value{};
}

Values CallSite::results() const {
  Values values;
  for (const Node node : nodes_) {
    if (node.is("Constant")) continue;
    for (const Value output : node.outputs()) {
      if (leaves_call(output)) values.push_back(output);
    }
  }
  return values;
}

Value CallSite::result() const {
  Values values = results();
  const auto it = std::ranges::find(values, std::string_view(call_.name), &Value::name);
  if (it != values.end()) return *it;
  std::erase_if(values, is_read_by_own_call);
  return values.size() == 1 ? values.front() : Value{};
}

}  // namespace onnx_fix::torch
