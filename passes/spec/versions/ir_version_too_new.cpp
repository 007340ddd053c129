#include "lib/graph/versions.h"
#include "lib/rewrite/rule.h"
#include "passes/spec/versions/runtime_limits.h"

namespace onnx_fix::passes::ir_version_too_new {
namespace {

Outcome repair(Model& model, Rewriter& rw) {
  const auto limits = versions::runtime_limits(rw.settings());
  if (!limits || model.ir_version() <= limits->ir_version) return no_match();
  const auto fault = fmt::format("the IR version is {} and {} loads at most {}", model.ir_version(),
                                 limits->runtime, limits->ir_version);
  const IrNeed need = needed_ir_version(model);
  if (need.version > limits->ir_version) {
    return cannot_fix("{}, which cannot hold {}", fault, need.content);
  }
  rw.set_ir_version(limits->ir_version);
  return fixed("{}", fault);
}

}  // namespace

Rule rule() {
  return {.name = "ir-version-too-new",
          .summary = "The IR version is newer than the targeted release of ONNX Runtime loads",
          .evidence = Evidence::runtime,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::ir_version_too_new
