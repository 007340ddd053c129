#pragma once

#include <cstddef>
#include <string_view>

#include "lib/provenance/recorded_call.h"
#include "lib/rewrite/finding.h"

namespace onnx_fix::passes::merged {

/// An argument that leaves no trace in the nodes, so calls that differ only in it are merged.
struct HiddenArgument {
  /// The start of the call's target.
  std::string_view target;
  std::size_t position = 0;
  std::string_view name;
  /// The severity of the finding when the second call is left as it was exported.
  Severity severity = Severity::warning;
  /// Whether the argument is a likely reason to make the call twice on one operand.
  bool explains_a_repeat = false;
};

/// Null if calls of this function have no such argument.
const HiddenArgument* hidden_argument(const torch::CallHead& head);
/// The same, but only if the call with this recorded text passes it.
const HiddenArgument* passed_hidden_argument(std::string_view text);

}  // namespace onnx_fix::passes::merged
