#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "lib/builder/expr.h"
#include "lib/graph/model.h"
#include "lib/legalize/legalizer.h"
#include "lib/rewrite/finding.h"
#include "lib/rewrite/phase.h"
#include "lib/rewrite/settings.h"

namespace onnx_fix {

/// What the pass manager lends to a rule.
struct RuleContext {
  Phase phase = Phase::intent;
  Legalizer* target = nullptr;
  Legalizer* specification = nullptr;
  /// `target` is not the user's, so the repair is only recommended.
  bool is_advice = false;
};

/// One repair, as data. Edits are only noted here, so a rule reads an unchanged graph throughout
/// (but for the uses that its new nodes add), and the manager can drop the repair without a trace.
/// Committing removes what the edits orphaned, updates types downstream, drops the annotations that
/// became false and corrects declared outputs.
class Rewriter : public Builder {
 public:
  Rewriter(Graph graph, Node anchor, std::string_view rule, const Settings& settings,
           const RuleContext& context = {});

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const RuleContext& context() const { return context_; }
  [[nodiscard]] const Profile& profile() const { return context_.target->profile(); }
  using Builder::rule;
  /// What the user said about a node, from every --assume that matches it.
  [[nodiscard]] Assumption assumed(Node node) const;

  /// Consumers and graph outputs get `with`, which takes over the name. Nodes of this repair keep
  /// the old value, so `replace(x, cast(x, …))` does what it says. A graph output that no node
  /// makes keeps its old value.
  void replace(Value old, Value with);
  /// Sets one input, in place. Null omits it.
  void set_input(Node node, std::size_t position, Value value);
  void set_attr(Node node, std::string name, AttrValue value);
  void remove_attr(Node node, std::string name);
  /// Has a subgraph return one of its own values in that position.
  void set_subgraph_output(Graph subgraph, std::size_t position, Value value);
  /// `replace` for each output of a node. If `results` come from a copy of the node, or from Casts
  /// of that, the copy takes over the node's name.
  void replace_node(Node node, const Values& results, Node copy = {});
  /// After `replace(value, …)`, gives one consumer the replaced value back.
  void keep_reading(Use use, Value value);

  /// Drops the value's entries in value_info.
  void drop_annotation(Value value);
  /// Sets the element type, and the shape if `type` has one, of a graph's input or output. For an
  /// input, every type is then inferred again.
  void declare(Value value, Type type);
  /// Declares a graph output that is no tensor with its inferred type.
  void declare_container(Value output);

  /// Has the nodes written in dependency order.
  void sort(Graph graph);
  void make_name_unique(Node node);
  void make_name_unique(Value value);
  void set_name(Graph graph, std::string name);

  /// `root` is the main graph or a function. The import is added if there is none.
  void set_import(Graph root, std::string domain, int version);
  void remove_import(Graph root, std::string domain);
  void set_ir_version(std::int64_t version);
  /// Sets an entry in the model's own metadata.
  void set_metadata(std::string key, std::string text);

  /// Makes the nodes that were built from `mark` on valid at the graph's opset, in ways that the
  /// target takes where there are any. The manager does this for every repair. `roots` are needed
  /// besides the edits' own values.
  Legalized make_valid(std::size_t mark, const Values& roots);

  // For the pass manager.
  /// Whether the repair changes an opset, so that its nodes cannot be held to the present one.
  [[nodiscard]] bool changes_imports() const { return changes_imports_; }
  /// The limits with a rule of their own that `make_valid` has met, each with its description.
  [[nodiscard]] const std::map<std::string_view, std::string>& limits_met() const {
    return limits_met_;
  }
  /// Applies the edits, and lists the changed nodes in `finding` if the settings ask for it.
  /// `role` is for the nodes that take the place of the exported ones.
  void commit(Finding& finding, Role role);

 private:
  void defer(std::function<void()> edit);
  void assign_roles(Role role);
  [[nodiscard]] Value current(Value value) const;
  void apply_replacement(Value old, Value with);

  const Settings& settings_;
  RuleContext context_;
  Model& model_;
  /// The values that the edits put in place.
  Values roots_;
  std::map<std::string_view, std::string> limits_met_;
  std::vector<std::function<void()>> edits_;
  /// Each built value that has taken over a name, and the value of that name.
  std::unordered_map<ValueData*, Value> taken_over_;
  std::unordered_set<NodeData*> own_nodes_;
  /// Each built node that now makes an old value, and the node that made it before.
  std::vector<std::pair<Node, Node>> results_;
  bool must_infer_all_ = false;
  bool changes_imports_ = false;
};

/// Adds to a finding's message that its repair changed the type of these outputs of the model.
void note_retyped_outputs(Finding& finding, const Values& outputs);

}  // namespace onnx_fix
