#include "lib/rewrite/rewriter.h"

#include <fmt/format.h>

#include <algorithm>

#include "lib/graph/edit.h"
#include "lib/rewrite/assumptions.h"
#include "lib/rewrite/node_text.h"

namespace onnx_fix {

Rewriter::Rewriter(Graph graph, Node anchor, std::string_view rule, const Settings& settings)
    : Builder(graph, anchor, rule), settings_(settings), model_(graph.model()) {}

Assumption Rewriter::assumed(Node node) const {
  Assumption merged;
  for (const Assumption& given : settings_.assumptions) {
    if (!is_about(given, node)) continue;
    merged.glob = given.glob;
    if (given.reduce) merged.reduce = given.reduce;
    if (given.include_self) merged.include_self = given.include_self;
    if (given.dtype) merged.dtype = given.dtype;
  }
  return merged;
}

void Rewriter::replace(Value old, Value with) {
  if (old != with) defer([this, old, with] { apply_replacement(old, with); });
}

void Rewriter::set_input(Node node, std::size_t position, Value value) {
  defer([this, node, position, value] { edit::set_input(node, position, current(value)); });
}

void Rewriter::set_attr(Node node, std::string name, AttrValue value) {
  defer([node, name = std::move(name), value = std::move(value)] {
    edit::set_attr(node, name, value);
  });
}

void Rewriter::remove_attr(Node node, std::string name) {
  defer([node, name = std::move(name)] { edit::remove_attr(node, name); });
}

void Rewriter::defer(std::function<void()> edit) { edits_.push_back(std::move(edit)); }

Value Rewriter::current(Value value) const {
  const auto found = taken_over_.find(value.data());
  return found == taken_over_.end() ? value : found->second;
}

void Rewriter::apply_replacement(Value old, Value with) {
  const auto is_own = [&](Node node) { return own_nodes_.contains(node.data()); };
  const bool is_free = is_own(with.producer()) && with.graph() == old.graph() &&
                       !taken_over_.contains(with.data()) && !with.is_graph_output();
  with = current(with);
  const auto uses = old.uses();
  // Inside a subgraph the other value's name might be shadowed.
  const bool name_matters = old.is_graph_output() || std::ranges::any_of(uses, [&](const Use& use) {
                              return use.node.graph() != old.graph();
                            });
  if (!old.producer() || (!is_free && !name_matters)) {
    for (const Use& use : uses) {
      if (!is_own(use.node)) edit::set_input(use.node, use.position, with);
    }
    return;
  }
  if (!is_free) {
    move_to(old.producer());
    with = op("Identity", {with});
    own_nodes_.insert(with.producer().data());
  }
  edit::exchange_producers(old, with, is_own);
  taken_over_.emplace(with.data(), old);
}

void Rewriter::commit(Finding& finding) {
  for (const Node node : built()) own_nodes_.insert(node.data());
  Nodes changed;
  std::unordered_set<NodeData*> seen;
  const auto record = [&](Node node) {
    if (own_nodes_.contains(node.data()) || !seen.insert(node.data()).second) return;
    changed.push_back(node);
    finding.removed.push_back(node_text(node));
  };
  edit::begin(model_, rule(), settings_.record_changes ? record : std::function<void(Node)>{});
  for (const auto& apply : edits_) apply();
  const auto edited = std::ssize(finding.removed);
  for (const Value output :
       edit::finish(model_, built(), finding.changes_results).retyped_outputs) {
    finding.message += fmt::format("; the output \"{}\" is now {}", output.name(), output.type());
  }
  if (!settings_.record_changes) return;
  // Orphans were met from consumer to producer, and feed the nodes that were edited.
  std::reverse(finding.removed.begin(), finding.removed.begin() + edited);
  std::ranges::reverse(finding.removed);
  for (const Nodes* nodes : {&built(), &std::as_const(changed)}) {
    for (const Node node : *nodes) {
      if (!edit::is_removed(node)) finding.added.push_back(node_text(node));
    }
  }
}

void Rewriter::discard() { edit::abandon(built()); }

}  // namespace onnx_fix
