#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/graph/model.h"
#include "lib/legalize/bindings.h"

// Finds another type to compute a node in, where the specification or a runtime refuses its own.

namespace onnx_fix {

/// Whether a node may have that type for that formal input or output.
using Accepts = std::function<bool(Node, const Schema::Formal&, DType)>;

struct Substitution {
  struct Change {
    Binding binding;
    DType to = DType::unknown;
  };

  Node node;
  /// The first type that was refused.
  DType refused = DType::unknown;
  /// Empty if no other type will do.
  std::vector<Change> changes;
  /// False if some inputs give another result than they would in the node's own type, by more
  /// than rounding less often explains.
  bool exact = true;

  [[nodiscard]] bool possible() const { return !changes.empty(); }
  /// Whether it is exact, and turns no integer into a float. Only that is preferred to a lowering.
  [[nodiscard]] bool is_plain_widening() const;
};

/// Whether casting the inputs and the results is all that it takes.
bool can_be_retyped(Node node);

/// Nothing if the node's types are accepted, or if its inputs disagree.
std::optional<Substitution> find_substitution(Node node, const Accepts& accepts);
/// "bfloat16 Add", or "7 nodes (bfloat16 Add, bfloat16 Mul, int16 Pad and others)".
std::string list_refused(const std::vector<Substitution>& substitutions);
/// "1 node", "7 nodes".
std::string count_nodes(std::size_t count);
/// "float32", or "float32 and int32".
std::string list_substitutes(const std::vector<Substitution>& substitutions);

}  // namespace onnx_fix
