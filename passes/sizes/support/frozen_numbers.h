#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/rewrite/outcome.h"
#include "passes/sizes/support/example.h"
#include "passes/sizes/support/operand_edit.h"

// Where one size was frozen to the example's, any number may have been computed from it. A repair
// of the shapes alone would turn a loud failure into a silent one.

namespace onnx_fix::passes {

/// A constant that may have been computed from a size, or may be the code's own.
struct Doubt {
  Node node;
  /// `Div "y" holds the constant 5, which may stand for `length - 1``.
  std::string message;
  /// Whether --assume can have it rewritten, and not only kept.
  bool can_rewrite = false;
};

/// Goes through every constant that is a simple function of a size of the example. It rewrites
/// those that a recorded call or --assume says are computed from the size, and returns the first
/// of which that is not known. `inference` has the sizes after `edits`.
std::optional<Doubt> account_for_numbers(const Model& model, const sizes::Inference& inference,
                                         const Example& example,
                                         const std::vector<OperandEdit>& edits, Rewriter& rw);

/// Makes a repair an error that waits for a flag, if there is a doubt.
Outcome unless_in_doubt(Outcome repair, const std::optional<Doubt>& doubt);

/// The hint for a constant that can only be kept as it is.
std::string how_to_keep(Node node);

}  // namespace onnx_fix::passes
