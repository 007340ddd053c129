// Revises the nodes of a repair before it is committed.

#include <algorithm>
#include <ranges>
#include <span>
#include <unordered_set>
#include <utility>

#include "lib/builder/builder.h"
#include "lib/graph/built_nodes.h"
#include "lib/graph/edit.h"
#include "lib/graph/infer/infer.h"

namespace onnx_fix {

Inlined Builder::inline_body(Graph body, Node call, const Values& inputs) {
  Inlined inlined = edit::inline_body(body, call, inputs, rule_);
  for (const Node node : inlined.nodes) {
    if (node.graph() == call.graph()) infer::node(node);
    built_.push_back(node);
  }
  return inlined;
}

Node Builder::source_of(Node copy) const {
  const auto found = sources_.find(copy.data());
  return found == sources_.end() ? Node{} : found->second;
}

void Builder::substitute(Node node, const Values& results) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Value old = node.output(i);
    Value with = resolved(results[i]);
    if (!old || !with) continue;
    for (const Use& use : old.uses()) edit::set_input(use.node, use.position, with);
    if (old.is_graph_output()) {
      move_to(node);
      if (with.graph() != old.graph() || !with.producer() || with.is_graph_output())
        with = op("Identity", {with});
      const Values outputs = old.graph().outputs();
      const auto position = std::ranges::find(outputs, old) - outputs.begin();
      edit::set_subgraph_output(old.graph(), static_cast<std::size_t>(position), with);
    }
    substitutes_.emplace(old.data(), with);
  }
  edit::remove_node(node);
  constants_.clear();
}

Value Builder::resolved(Value value) const {
  const auto found = substitutes_.find(value.data());
  return found == substitutes_.end() ? value : resolved(found->second);
}

void Builder::prune(std::size_t mark, const Values& roots) {
  std::unordered_set<const ValueData*> kept;
  for (const Value root : roots) kept.insert(resolved(root).data());
  const auto is_needed = [&](Value value) {
    return kept.contains(value.data()) || value.is_used();
  };
  // A substitute is built after its readers, so one sweep from the end may not find all.
  for (bool has_pruned = true; std::exchange(has_pruned, false);) {
    for (const Node node : std::span(built_).subspan(mark) | std::views::reverse) {
      if (edit::is_removed(node) || std::ranges::any_of(node.outputs(), is_needed)) continue;
      edit::remove_node(node);
      has_pruned = true;
    }
  }
  sort_built(mark, roots);
  constants_.clear();
}

// Depth first, with each node after what it reads. The stack is explicit, since a chain may be
// long.
void Builder::sort_built(std::size_t mark, const Values& roots) {
  const std::span<Node> nodes = std::span(built_).subspan(mark);
  std::unordered_set<const NodeData*> unseen;
  for (const Node node : nodes) unseen.insert(node.data());
  std::vector<std::pair<Node, bool>> stack;
  const auto push_producers = [&](const Values& values) {
    for (const Value value : values | std::views::reverse)
      stack.emplace_back(resolved(value).producer(), false);
  };
  for (const Node node : nodes | std::views::reverse) stack.emplace_back(node, false);
  push_producers(roots);

  auto slot = nodes.begin();
  while (!stack.empty()) {
    const auto [node, is_ready] = stack.back();
    stack.pop_back();
    if (is_ready) *slot++ = node;
    if (unseen.erase(node.data()) == 0) continue;
    stack.emplace_back(node, true);
    for (const Graph subgraph : node.subgraphs()) push_producers(subgraph.outputs());
    push_producers(node.inputs());
  }
}

void Builder::arrange(const Values& roots) {
  sort_built(0, roots);
  edit::arrange(graph_.model(), built_, initializers_, first_name_);
}

void Builder::roll_back(std::size_t mark) {
  const Nodes nodes(built_.begin() + static_cast<std::ptrdiff_t>(mark), built_.end());
  for (const Node node : nodes) {
    sources_.erase(node.data());
    for (const Value output : node.outputs()) substitutes_.erase(output.data());
    if (node == anchor_) anchor_ = {};
  }
  const auto kept = std::ranges::upper_bound(initializer_marks_, mark) - initializer_marks_.begin();
  edit::abandon(nodes, {initializers_.begin() + kept, initializers_.end()});
  initializers_.resize(static_cast<std::size_t>(kept));
  initializer_marks_.resize(initializers_.size());
  built_.resize(mark);
  constants_.clear();
}

void Builder::discard() {
  if (edit::next_name(graph_.model()) == first_name_) return;
  roll_back(0);
  edit::abandon({}, std::exchange(initializers_, {}));
  arrange({});
}

void Builder::drop_unread_initializers() {
  for (const Value value : initializers_) {
    if (!value.is_used()) edit::remove_initializer(value);
  }
}

}  // namespace onnx_fix
