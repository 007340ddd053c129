// The target does not load the IR version, and an older one holds the same content.
//   ir_version: 13  ->  ir_version: 10

#include "lib/graph/versions.h"
#include "passes/rule.h"

namespace onnx_fix::passes::ir_version_too_new {
namespace {

Outcome repair(Model& model, Rewriter& rw) {
  const Profile& target = rw.profile();
  if (!target.ir_version || model.ir_version() <= *target.ir_version)
    return no_match("the target loads this IR version");
  const auto fault = fmt::format("the IR version is {} and {} loads at most {}", model.ir_version(),
                                 target.title, *target.ir_version);
  const IrNeed need = needed_ir_version(model);
  if (need.version > *target.ir_version) {
    return cannot_fix("{}, which cannot hold {}", fault, need.content);
  }
  rw.set_ir_version(*target.ir_version);
  return fixed("{}", fault);
}

}  // namespace

Rule rule() {
  return {.name = "ir-version-too-new",
          .summary = "The IR version is newer than the target loads",
          .evidence = Evidence::runtime,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::ir_version_too_new
