// Reports a declared type that the graph contradicts, where the graph may be the one that is wrong.

#include "passes/rule.h"
#include "passes/spec/structure/stale_annotations.h"

namespace onnx_fix::passes::annotation_disputed {
namespace {

// The declaration may be the only sign of the fault, and correcting it would hide it.
Outcome repair(Model& model, Rewriter& rw) {
  const auto disputed = structure::find_contradictions(model).disputed;
  if (disputed.empty()) return no_match("no declaration is in dispute");
  for (const Annotation& annotation : disputed) structure::correct(annotation, rw);
  return fixed("{}, and the declaration may be the one that is right",
               structure::describe(disputed))
      .at(disputed.front().value.producer())
      .hint(
          "correcting the declaration keeps the computation, so first compare its results with the "
          "original model's")
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "annotation-disputed",
          .summary = "A value is not of its declared type or shape, and the graph may be at fault",
          .evidence = Evidence::guess,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::annotation_disputed
