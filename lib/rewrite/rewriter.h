#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "lib/graph/model.h"
#include "lib/rewrite/builder.h"
#include "lib/rewrite/finding.h"
#include "lib/rewrite/settings.h"

namespace onnx_fix {

/// One repair, as data. Edits are only noted here, so a rule reads an unchanged graph throughout
/// (but for the uses that its new nodes add), and the manager can drop the repair without a trace.
/// Committing removes what the edits orphaned, updates types downstream, drops the annotations that
/// became false and corrects declared outputs.
class Rewriter : public Builder {
 public:
  Rewriter(Graph graph, Node anchor, std::string_view rule, const Settings& settings);

  [[nodiscard]] const Settings& settings() const { return settings_; }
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
  /// `replace` for the output of a node that a copy takes the place of. `with` is the copy's own
  /// output or a Cast of it, and the node's name goes to the copy in either case.
  void replace_keeping_name(Value old, Value with, Node copy);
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
  void set_name(Graph graph, std::string name);

  /// `root` is the main graph or a function. The import is added if there is none.
  void set_import(Graph root, std::string domain, int version);
  void remove_import(Graph root, std::string domain);
  void set_ir_version(std::int64_t version);

  // For the pass manager.
  /// Applies the edits, and lists the changed nodes in `finding` if the settings ask for it.
  /// `role` is for the nodes that take the place of the exported ones.
  void commit(Finding& finding, Role role);
  void discard();
  using Builder::built;

 private:
  void defer(std::function<void()> edit);
  void assign_roles(Role role);
  [[nodiscard]] Value current(Value value) const;
  void apply_replacement(Value old, Value with);

  const Settings& settings_;
  Model& model_;
  std::vector<std::function<void()>> edits_;
  /// Each built value that has taken over a name, and the value of that name.
  std::unordered_map<ValueData*, Value> taken_over_;
  std::unordered_set<NodeData*> own_nodes_;
  /// Each built node that now makes an old value, and the node that made it before.
  std::vector<std::pair<Node, Node>> results_;
  bool must_infer_all_ = false;
};

}  // namespace onnx_fix
