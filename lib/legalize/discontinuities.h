#pragma once

#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "lib/graph/model.h"
#include "lib/legalize/lowering.h"

namespace onnx_fix {

/// The nodes downstream of a float whose result can jump when its last digit changes: a Floor, a
/// Cast to an integer, a comparison and the like. Each is one example, and null if there is none.
struct Jumps {
  Node anywhere;
  /// One that has a threshold, which a value may hit exactly, and that is reached without passing
  /// through the weighted sums of a layer. Past those, every runtime has other last digits.
  Node nearby;

  /// The one that makes a lowering of that fidelity unsafe.
  [[nodiscard]] Node affected_by(Fidelity fidelity) const;
  /// Returns whether it learnt anything.
  bool add(const Jumps& other);
};

/// Follows floats to their jumps, through subgraphs and functions.
class Discontinuities {
 public:
  explicit Discontinuities(const Model& model);
  /// Among some new nodes, given what follows their results.
  Discontinuities(const Nodes& nodes, const std::vector<std::pair<Value, Jumps>>& results);

  [[nodiscard]] Jumps after(Value value) const;
  /// Over all its outputs.
  [[nodiscard]] Jumps after(Node node) const;

 private:
  void mark(Value value, const Jumps& jumps);
  void mark_inputs_of_jump(Node node);
  void mark_sources(Value value);
  void propagate();

  std::unordered_map<const ValueData*, Jumps> jumps_;
  Values waiting_;
  /// Empty for the whole model.
  std::unordered_set<const NodeData*> within_;
};

}  // namespace onnx_fix
