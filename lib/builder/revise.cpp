// Revises the nodes of a repair before it is committed.

#include <algorithm>
#include <ranges>
#include <span>
#include <unordered_set>
#include <utility>

#include "lib/builder/builder.h"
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
  constants_.clear();
}

void Builder::roll_back(std::size_t mark) {
  infer::abandon({built_.begin() + static_cast<std::ptrdiff_t>(mark), built_.end()});
  built_.resize(mark);
  constants_.clear();
}

void Builder::drop_unread_initializers() {
  for (const Value value : initializers_) {
    if (!value.is_used()) edit::remove_initializer(value);
  }
}

}  // namespace onnx_fix
