#include "lib/rewrite/rewriter.h"

#include <fmt/format.h>

#include <algorithm>

#include "lib/graph/annotations.h"
#include "lib/graph/edit.h"
#include "lib/graph/generated_name.h"
#include "lib/graph/infer/infer.h"
#include "lib/graph/names.h"
#include "lib/graph/versions.h"
#include "lib/rewrite/assumptions.h"
#include "lib/rewrite/node_text.h"

namespace onnx_fix {

Rewriter::Rewriter(Graph graph, Node anchor, std::string_view rule, const Settings& settings,
                   const RuleContext& context)
    : Builder(graph, anchor, rule), settings_(settings), context_(context), model_(graph.model()) {}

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
    if (given.follows_size) merged.follows_size = given.follows_size;
  }
  return merged;
}

void Rewriter::replace(Value old, Value with) {
  if (old == with) return;
  roots_.push_back(with);
  defer([this, old, with] { apply_replacement(old, resolved(with)); });
}

void Rewriter::set_input(Node node, std::size_t position, Value value) {
  roots_.push_back(value);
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
  roots_.push_back(value);
  defer([=, this] { edit::set_subgraph_output(subgraph, position, current(value)); });
}

void Rewriter::replace_node(Node node, const Values& results, Node copy) {
  Value last;
  for (std::size_t position = 0; position < results.size(); ++position) {
    const Value old = node.output(position);
    if (!old.is_used() || !results[position]) continue;
    replace(old, results[position]);
    last = old;
  }
  if (!last) replace(node.output(), results.front());  // a node that nothing reads goes too
  if (!last || !copy) return;

  // The name went to the producer of the last result, and a Cast inside a region does not survive.
  defer([=] {
    if (last.producer().name() == node.name() && !edit::is_removed(copy))
      edit::exchange_names(last.producer(), copy);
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

void Rewriter::make_name_unique(Value value) {
  must_infer_all_ = true;
  defer([value] { edit::make_name_unique(value); });
}

void Rewriter::set_name(Graph graph, std::string name) {
  defer([graph, name = std::move(name)] { edit::set_name(graph, name); });
}

void Rewriter::set_import(Graph root, std::string domain, int version) {
  must_infer_all_ = changes_imports_ = true;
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

void Rewriter::set_metadata(std::string key, std::string text) {
  defer([this, key = std::move(key), text = std::move(text)] {
    edit::set_metadata(model_, key, text);
  });
}

Legalized Rewriter::make_valid(std::size_t mark, const Values& roots) {
  const Profile& specification = context_.specification->profile();
  const auto is_invalid = [&](Node node, const Objections& objections) {
    const auto invalid = std::ranges::find_if(objections, &Objection::is_universal);
    if (invalid == objections.end()) return false;
    // A copy of an invalid node waits for its turn, since other rules may have more to say about
    // it.
    const Node source = source_of(node);
    if (source.schema() == node.schema() && !specification.check(source).empty()) return false;
    if (!invalid->rule().empty())
      limits_met_.try_emplace(invalid->rule(), specification.describe(*invalid, node));
    return true;
  };
  Values needed = roots;
  if (mark == 0) needed.insert(needed.end(), roots_.begin(), roots_.end());
  if (context_.target != context_.specification)
    context_.target->legalize_built(*this, mark, needed, is_invalid, false);
  return context_.specification->legalize_built(*this, mark, needed, is_invalid, true);
}

void Rewriter::defer(std::function<void()> edit) { edits_.push_back(std::move(edit)); }

Value Rewriter::current(Value value) const {
  value = resolved(value);
  const auto found = taken_over_.find(value.data());
  return found == taken_over_.end() ? value : found->second;
}

void Rewriter::apply_replacement(Value old, Value with) {
  const auto is_own = [&](Node node) { return own_nodes_.contains(node.data()); };
  const bool is_free = is_own(with.producer()) && with.graph() == old.graph() &&
                       !taken_over_.contains(with.data()) && !with.is_graph_output();
  with = current(with);
  const auto uses = old.uses();
  // Inside a subgraph the other value's name might be shadowed, unless a repair made it up.
  const auto is_nested = [&](const Use& use) { return use.node.graph() != old.graph(); };
  const bool name_matters = old.is_graph_output() || (!is_generated_name(with.name()) &&
                                                      std::ranges::any_of(uses, is_nested));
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
  const auto assign = [&](Node node, Node source) {
    edit::set_role(node, std::max(role, source.role()));
  };
  for (const Node node : built()) {
    if (const Node source = source_of(node)) assign(node, source);
  }
  // The last node of a lowering is only a part of the node that it replaces.
  if (role != Role::corrected) return;
  for (const auto& [node, source] : results_) assign(node, source);
}

void Rewriter::commit(Finding& finding, Role role) {
  arrange(roots_);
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
  // A repair of sizes is meant to make more sizes run. Without evidence of what was intended,
  // verification holds it to the original's results wherever that runs.
  const bool is_correction =
      finding.changes_results &&
      (context_.phase != Phase::sizes || finding.evidence == Evidence::recorded_call ||
       finding.evidence == Evidence::assumption);
  note_retyped_outputs(finding, infer::finish(model_, built(), is_correction).retyped_outputs);
  drop_unread_initializers();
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

void note_retyped_outputs(Finding& finding, const Values& outputs) {
  for (const Value output : outputs) {
    finding.message += fmt::format("; the output \"{}\" is now {}", output.name(), output.type());
  }
}

}  // namespace onnx_fix
