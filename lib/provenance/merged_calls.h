#pragma once

#include <cstddef>
#include <deque>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lib/graph/model.h"
#include "lib/provenance/recorded_call.h"

// The exporter merges equal nodes and keeps the record of the first call. The other call, its twin,
// leaves two traces: readers whose own records name the twin, and the number of readers that each
// record states. A deleted no-op such as `clone` also leaves a name that no node has, but it counts
// among those readers, which tells the two apart.

namespace onnx_fix::torch {

/// A place where the result of a call is read in place of its twin's.
struct TwinUse {
  Value value;
  /// Null where the value is itself a graph's output.
  Use use;
  /// The twin's FX name.
  std::string_view name;
  /// The reader takes both calls through this one input, as `stack([a, b])` does.
  bool is_shared = false;
};

struct MergedCall {
  CallHead head;
  /// Producers before consumers.
  Nodes nodes;
  std::vector<TwinUse> twin_uses;
  /// Readers that were merged with a reader of the twin. The twin's name is then lost too.
  std::vector<const MergedCall*> merged_readers;
};

/// An analysis: the calls whose nodes also serve another call.
class MergedCalls {
 public:
  explicit MergedCalls(const Model& model);

  /// Producers before consumers.
  [[nodiscard]] std::vector<const MergedCall*> in(Graph graph) const;
  /// Null unless this is the last node of such a call.
  [[nodiscard]] const MergedCall* ending_at(Node node) const;

 private:
  std::unordered_map<const GraphData*, std::deque<MergedCall>> by_graph_;
  std::unordered_map<const NodeData*, const MergedCall*> by_last_node_;
};

/// The uses of a folded call's initializer that take it for a call of this function. Equal
/// initializers are merged too, so the others may have read another constant.
std::vector<Use> uses_as(Value initializer, std::string_view stem);

/// Whether a reader's record, or the graph's signature, takes the value for a call of this
/// function.
bool is_read_as(Value value, std::string_view stem);

}  // namespace onnx_fix::torch
