#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "lib/graph/graph.h"
#include "lib/provenance/recorded_call.h"

// Where a recorded call lies in the graph. After export an optimizer folds constants, deletes
// calls that do nothing and merges equal nodes. So a call may have lost nodes or borrow another
// call's, and the value that an argument names may be gone. A Cast or Identity that the optimizer
// builds records no call at all. Null means "not known".

namespace onnx_fix::torch {

/// Whether both nodes were exported from one call. Nodes that a rule built count as their anchor.
bool same_call(Node a, Node b);

/// Whether `value` is what FX calls `name`: by its own name, by the call that ends in it, or by
/// the graph's signature. ONNX names may differ: `x_0` may be the input `x0`, `p_fc_weight` the
/// initializer `fc.weight`, and `add` in a branch `add_true_graph_0`.
bool has_fx_name(Value value, std::string_view name);

/// Whether a later node of the call that made the value reads it.
bool is_read_by_own_call(Value value);

/// Whether the value leaves the call that made it, for another call or as a graph's output.
bool leaves_call(Value value);

class CallSite {
 public:
  /// The site of the call that `node` was exported from; with `op`, only if it is that.
  static std::optional<CallSite> of(Node node, std::string_view op = {});
  /// The same, but only if `node` makes the call's `result()`. A rule that is shown every node
  /// then meets each call once.
  static std::optional<CallSite> ending_at(Node node, std::string_view op = {});

  [[nodiscard]] const Call& call() const { return call_; }
  /// Producers before consumers. Nodes inside their subgraphs are not listed.
  [[nodiscard]] const Nodes& nodes() const { return nodes_; }
  /// The first of them with this operator.
  [[nodiscard]] Node find(std::string_view op) const;
  /// Whether a rule has built one of them; without a name, any rule.
  [[nodiscard]] bool touched_by(std::string_view rule = {}) const;
  /// Whether nodes without a record were put between the call and its readers, or scale its
  /// operand. Someone may then have corrected the call by hand.
  [[nodiscard]] bool is_patched() const;

  /// What the nodes read from outside the call, constants too, each once.
  [[nodiscard]] Values inputs() const;
  /// The value that an argument names, even if the exporter ignored it. If the optimizer deleted
  /// that value, its replacement, provided that no other argument or input is unaccounted for.
  /// Where the call begins with a Reshape, the replacement may have another shape.
  [[nodiscard]] Value operand(const Argument& argument) const;
  [[nodiscard]] Value operand(std::size_t position, std::string_view key = {}) const {
    return operand(call_.arg(position, key));
  }

  /// The values that leave the call: several for a tuple, or where a node is shared.
  [[nodiscard]] Values results() const;
  /// The one that is named after the call, or else the only one that the call does not read again.
  [[nodiscard]] Value result() const;

 private:
  CallSite(Call call, Node member);
  [[nodiscard]] Value named(std::string_view name) const;

  Call call_;
  Nodes nodes_;
};

}  // namespace onnx_fix::torch
