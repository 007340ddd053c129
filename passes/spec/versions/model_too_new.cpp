// A later ONNX may have changed any operator, so this build's schemas cannot judge such a model.
// The rule only reports, and its finding stops every other rule from running.

#include "passes/rule.h"

#include "lib/graph/versions.h"
#include "passes/spec/structure/domains.h"

namespace onnx_fix::passes::model_too_new {
namespace {

// ONNX adds one to three IR versions a year. A number further ahead is a mistake in the file.
constexpr std::int64_t plausible_lead = 5;

Outcome too_new(const std::string& what, std::int64_t newest) {
  return cannot_fix(
      "the model is newer than this onnx-fix, and was not checked: it has {}, and ONNX {} ends at "
      "{}",
      what, onnx_release(), newest);
}

Outcome report(Model& model, Rewriter& /*rw*/) {
  for (const Graph graph : model.graphs()) {
    if (graph.owner()) continue;
    for (const Import& import : imports(graph)) {
      const auto newest = newest_opset(import.domain);
      if (!newest || import.version <= *newest) continue;
      if (!import.domain.empty() && structure::nodes_of_domain(graph, import.domain).empty()) {
        continue;
      }
      const auto name = structure::domain_name(import.domain);
      return too_new(fmt::format("opset {} of {}", import.version, name), *newest)
          .hint(fmt::format("use a newer onnx-fix, or export at opset {} or below", *newest));
    }
  }
  const auto version = model.ir_version();
  const auto newest = newest_ir_version();
  if (version <= newest) return no_match("this build knows its IR version and opsets");
  const auto what = fmt::format("IR version {}", version);
  if (const IrNeed need = needed_ir_version(model); need.version > newest) {
    return too_new(fmt::format("{} with {}", what, need.content), newest)
        .hint("use a newer onnx-fix");
  }
  if (version > newest + plausible_lead) return no_match("no release of ONNX is near that version");
  return too_new(what, newest)
      .hint("use a newer onnx-fix, or pass --ignore model-too-new to give it an older IR version");
}

}  // namespace

Rule rule() {
  return {.name = "model-too-new",
          .summary = "The model is from a later ONNX than this build knows",
          .is_demanded = [](const Settings&) { return true; },
          .on_model = report};
}

}  // namespace onnx_fix::passes::model_too_new
