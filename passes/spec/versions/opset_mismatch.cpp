// Converts the model to the opset that --opset asks for.
//   ReduceMean<axes = [1]>(x)  <->  ReduceMean(x, [1])

#include "passes/rule.h"
#include "passes/spec/versions/conversion.h"

namespace onnx_fix::passes::opset_mismatch {
namespace {

Outcome repair(Model& model, Rewriter& rw) {
  const auto wanted = rw.settings().opset;
  if (!wanted) return no_match("no opset was asked for");
  const auto opset = model.main_graph().opset().value_or(*wanted);
  if ((opset < *wanted) != (rw.context().phase == Phase::raise_opset))
    return no_match("the rule's other phase converts in this direction");
  if (const Profile& target = rw.profile(); target.opset && *wanted > *target.opset) {
    return cannot_fix("opset {} was asked for, and {} loads at most {}", *wanted, target.title,
                      *target.opset);
  }
  const auto reason = opset == *wanted
                          ? fmt::format("a function is not at opset {}, which was asked for", opset)
                          : fmt::format("the opset is {} where {} was asked for", opset, *wanted);
  return versions::convert_opset(model, rw, *wanted, reason);
}

}  // namespace

Rule rule() {
  return {.name = "opset-mismatch",
          .summary = "The model's opset is not the one that --opset asks for",
          .is_demanded = [](const Settings& settings) { return settings.opset.has_value(); },
          .on_model = repair};
}

}  // namespace onnx_fix::passes::opset_mismatch
