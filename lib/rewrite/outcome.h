#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "lib/graph/graph.h"
#include "lib/rewrite/finding.h"
#include "lib/rewrite/settings.h"

namespace onnx_fix {

/// What a rule made of one node, graph or model. The pass manager applies the rule's edits only if
/// this is `fixed` and the settings allow it.
struct Outcome {
  enum class Kind : std::uint8_t { no_match, fixed, cannot_fix };
  Kind kind = Kind::no_match;
  std::string_view why;
  std::string message;
  std::string advice;
  std::optional<Evidence> evidence;
  std::optional<Severity> severity;
  std::optional<bool> changes_results;
  bool is_unsafe = false;
  Node node;

  // These three override the rule's own.
  Outcome by(Evidence used) &&;
  Outcome as(Severity instead) &&;
  Outcome changing_results(bool changes = true) &&;
  /// What the user can do next.
  Outcome hint(std::string text) &&;
  /// A guess or a loss of precision: applied under --unsafe-fixes, and otherwise only reported.
  Outcome unsafe(bool condition = true) &&;
  /// The node to report, where it is not the one visited.
  Outcome at(Node reported) &&;
};

Outcome make_outcome(Outcome::Kind kind, fmt::string_view text, fmt::format_args args);

/// The fault is not there. `why` is what --explain shows, and must outlive the run.
inline Outcome no_match(std::string_view why = {}) { return {.why = why}; }

/// The message says what was wrong, since `check` shows it too.
template <class... Args>
Outcome fixed(fmt::format_string<Args...> text, const Args&... args) {
  return make_outcome(Outcome::Kind::fixed, text.get(), fmt::make_format_args(args...));
}

/// The fault is there and the right answer is not known. The message says both.
template <class... Args>
Outcome cannot_fix(fmt::format_string<Args...> text, const Args&... args) {
  return make_outcome(Outcome::Kind::cannot_fix, text.get(), fmt::make_format_args(args...));
}

}  // namespace onnx_fix
