// An initializer that is also an input is a default, and the target takes it for a constant. The
// graph stays as it is, since the file does not say whether anyone feeds it.

#include "passes/rule.h"

namespace onnx_fix::passes::initializer_feed_ignored {
namespace {

Outcome report(Model& model, Rewriter& rw) {
  // Before that, every initializer had to be an input.
  constexpr int first_with_defaults = 4;
  Values defaults =
      model.ir_version() < first_with_defaults ? Values{} : model.main_graph().inputs();
  std::erase_if(defaults, [](Value input) { return !input.is_initializer() || !input.is_used(); });
  if (defaults.empty()) return no_match("no input has a default");
  return cannot_fix("{} always uses the stored value of the input \"{}\"{}, whatever is fed",
                    rw.profile().title, defaults.front().name(),
                    defaults.size() > 1 ? fmt::format(" and of {} more", defaults.size() - 1) : "")
      .hint(
          "to feed it, remove its initializer; if it is a weight, export with "
          "keep_initializers_as_inputs=False");
}

}  // namespace

Rule rule() {
  return {.name = "initializer-feed-ignored",
          .summary = "An input has a default, and the target ignores what is fed for it",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .on_model = report};
}

}  // namespace onnx_fix::passes::initializer_feed_ignored
