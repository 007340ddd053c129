#include "lib/rewrite/outcome.h"

namespace onnx_fix {

Outcome make_outcome(Outcome::Kind kind, fmt::string_view text, fmt::format_args args) {
  return {.kind = kind, .message = fmt::vformat(text, args)};
}

Outcome Outcome::by(Evidence used) && {
  evidence = used;
  return std::move(*this);
}

Outcome Outcome::as(Severity instead) && {
  severity = instead;
  return std::move(*this);
}

Outcome Outcome::changing_results(bool changes) && {
  changes_results = changes;
  return std::move(*this);
}

Outcome Outcome::hint(std::string text) && {
  advice = std::move(text);
  return std::move(*this);
}

Outcome Outcome::unsafe(bool condition) && {
  is_unsafe = is_unsafe || condition;
  return std::move(*this);
}

Outcome Outcome::at(Node reported) && {
  node = reported;
  return std::move(*this);
}

}  // namespace onnx_fix
