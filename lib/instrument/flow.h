#pragma once

#include <cstddef>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "lib/data/array.h"
#include "lib/graph/graph.h"

namespace onnx_fix::verify {

/// The values of the main graph that one of its nodes reads, in its subgraphs too.
Values reads_of(Node node);

/// A model's main graph as a list of steps: the nodes that depend on the inputs and lead to an
/// output. The others compute constants, and go with each step that reads them.
class Flow {
 public:
  Flow(Graph graph, const std::vector<Datum>& inputs);

  [[nodiscard]] const Nodes& steps() const { return steps_; }
  /// Whether it is fed, or computed by a step.
  [[nodiscard]] bool varies(Value value) const { return varying_.contains(value.data()); }
  /// Whether it is an output, or a step reads it at that position or later.
  [[nodiscard]] bool is_needed_from(Value value, std::size_t position) const;
  /// The varying values that these steps read and do not compute.
  [[nodiscard]] Values inputs_of(std::span<const Node> nodes) const;
  /// The steps that the values depend on, in order, going no further back than `is_boundary`.
  template <class IsBoundary>
  [[nodiscard]] Nodes cone_of(Values pending, const IsBoundary& is_boundary) const {
    std::unordered_set<const NodeData*> reached;
    while (!pending.empty()) {
      const Node node = pending.back().producer();
      pending.pop_back();
      if (!node || !reached.insert(node.data()).second) continue;
      for (const Value read : reads_of(node)) {
        if (varies(read) && !is_boundary(read)) pending.push_back(read);
      }
    }
    Nodes cone = steps_;
    std::erase_if(cone, [&](Node node) { return !reached.contains(node.data()); });
    return cone;
  }
  [[nodiscard]] Nodes cone_of(const Values& values) const {
    return cone_of(values, [](Value) { return false; });
  }

 private:
  Nodes steps_;
  std::unordered_set<const ValueData*> varying_;
  std::unordered_map<const ValueData*, std::size_t> last_reader_;
};

}  // namespace onnx_fix::verify
