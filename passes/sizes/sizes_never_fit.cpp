// A node that fails at every size of the inputs, which ONNX's own inference cannot see.

#include "passes/rule.h"

namespace onnx_fix::passes::sizes_never_fit {
namespace {

Outcome report(Model& model, Rewriter& /*rw*/) {
  if (!sizes::has_dynamic_input(model)) return no_match("no input has a dynamic size");
  for (const sizes::Requirement& requirement : sizes::of(model).requirements()) {
    // The validator reports a node that ONNX's inference refuses.
    if (!requirement.node || requirement.node.fault() || !requirement.is_impossible()) continue;
    if (!requirement.left.follows_from_inputs() || !requirement.right.follows_from_inputs())
      continue;
    if (requirement.left.is_constant() && requirement.right.is_constant()) continue;
    return cannot_fix("this {} needs {}, which is not true at any size of the inputs",
                      requirement.node.op(), requirement)
        .at(requirement.node)
        .hint("check that the inputs give one name only to sizes that are always equal");
  }
  return no_match("every node fits at some size");
}

}  // namespace

Rule rule() {
  return {.name = "sizes-never-fit",
          .summary = "A node needs sizes that the inputs can never have",
          .on_model = report};
}

}  // namespace onnx_fix::passes::sizes_never_fit
