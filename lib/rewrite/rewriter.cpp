#include "lib/rewrite/rewriter.h"

#include <fmt/format.h>

#include <algorithm>

#include "lib/graph/annotations.h"
#include "lib/graph/edit.h"
#include "lib/graph/names.h"
#include "lib/graph/versions.h"
#include "lib/infer/infer.h"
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
    if (given.output_size) merged.output_size = given.output_size;
    if (given.epsilon) merged.epsilon = given.epsilon;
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

void Rewriter::set_subgraph_output(Graph subgraph, std::size_t position, Value value) {
  defer([=, this] { edit::set_subgraph_output(subgraph, position, current(value)); });
}

void Rewriter::replace_keeping_name(Value old, Value with, Node copy) {
  const Node node = old.producer();
  replace(old, with);
  defer([=] {
    if (old.producer().name() == node.name()) edit::exchange_names(old.producer(), copy);
  });
}

void Rewriter::keep_reading(Use use, Value value) {
  // By its producer, since the handle goes to the replacement together with the name.
  const Node producer = value.producer();
  const Values siblings = producer.outputs();
  const auto position =
      static_cast<std::size_t>(std::ranges::find(siblings, value) - siblings.begin());
  defer([=] {
    edit::set_input(use.node, use.position, producer ? producer.output(position) : value);
  });
}

void Rewriter::drop_annotation(Value value) {
  defer([value] { edit::drop_annotation(value); });
}

void Rewriter::declare(Value value, Type type) {
  must_infer_all_ |= value.is_graph_input() && value.graph().is_main();
  defer([value, type = std::move(type)] { edit::set_declared_type(value, type); });
}

void Rewriter::declare_container(Value output) {
  defer([output] { edit::declare_container(output); });
}

void Rewriter::sort(Graph graph) {
  defer([graph] { edit::sort(graph); });
}

void Rewriter::make_name_unique(Node node) {
  defer([node] { edit::make_name_unique(node); });
}

void Rewriter::set_name(Graph graph, std::string name) {
  defer([graph, name = std::move(name)] { edit::set_name(graph, name); });
}

void Rewriter::set_import(Graph root, std::string domain, int version) {
  must_infer_all_ = true;
  defer([root, domain = std::move(domain), version] { edit::set_import(root, domain, version); });
}

void Rewriter::remove_import(Graph root, std::string domain) {
  defer([root, domain = std::move(domain)] { edit::remove_import(root, domain); });
}

void Rewriter::set_ir_version(std::int64_t version) {
  // From version 4 an initializer that is also an input can be fed, and is no constant.
  must_infer_all_ |= std::min(version, model_.ir_version()) < 4;
  defer([this, version] { edit::set_ir_version(model_, version); });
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
  results_.emplace_back(with.producer(), old.producer());
  edit::exchange_producers(old, with, is_own);
  taken_over_.emplace(with.data(), old);
}

void Rewriter::assign_roles(Role role) {
  const auto assign = [&](const std::pair<Node, Node>& pair) {
    edit::set_role(pair.first, std::max(role, pair.second.role()));
  };
  std::ranges::for_each(copies(), assign);
  // The last node of a lowering is only a part of the node that it replaces.
  if (role == Role::corrected) std::ranges::for_each(results_, assign);
}

void Rewriter::commit(Finding& finding, Role role) {
  for (const Node node : built()) own_nodes_.insert(node.data());
  Nodes changed;
  std::unordered_set<NodeData*> seen;
  const auto record = [&](Node node) {
    if (own_nodes_.contains(node.data()) || !seen.insert(node.data()).second) return;
    changed.push_back(node);
    finding.removed.push_back(node_text(node));
  };
  infer::begin(model_, rule(), settings_.record_changes ? record : std::function<void(Node)>{});
  for (const auto& apply : edits_) apply();
  assign_roles(role);
  if (must_infer_all_) infer::all(model_);
  const auto edited = std::ssize(finding.removed);
  for (const Value output :
       infer::finish(model_, built(), finding.changes_results).retyped_outputs) {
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

void Rewriter::discard() { infer::abandon(built()); }

}  // namespace onnx_fix
