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
  /// Any other edit: `edit` calls functions of lib/graph when the repair is applied.
  void defer(std::function<void()> edit);

  // For the pass manager.
  /// Applies the edits, and lists the changed nodes in `finding` if the settings ask for it.
  void commit(Finding& finding);
  void discard();
  using Builder::built;

 private:
  [[nodiscard]] Value current(Value value) const;
  void apply_replacement(Value old, Value with);

  const Settings& settings_;
  Model& model_;
  std::vector<std::function<void()>> edits_;
  /// Each built value that has taken over a name, and the value of that name.
  std::unordered_map<ValueData*, Value> taken_over_;
  std::unordered_set<NodeData*> own_nodes_;
};

}  // namespace onnx_fix
