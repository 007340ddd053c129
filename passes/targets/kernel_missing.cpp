#include <vector>

#include "lib/rewrite/rule.h"
#include "passes/spec/types/regions.h"
#include "passes/targets/hidden_types.h"
#include "passes/targets/kernel_table.h"

namespace onnx_fix::passes::kernel_missing {
namespace {

/// Without the target one warning stands for all the kernel rules.
Outcome warn(Model& model, const Accepts& runs) {
  auto found = find_substitutions(model, runs);
  // An invalid node has an error of its own.
  std::erase_if(found, [](const Substitution& one) { return one.node.fault() != nullptr; });
  if (!found.empty()) {
    return fixed("ONNX Runtime has no CPU kernel for {}", list_refused(found))
        .at(found.front().node)
        .only_for(Target::onnxruntime);
  }
  const Outcome hidden = kernel_hidden_by_calls(model, runs);
  if (!hidden.node) return no_match();
  return fixed("{}", hidden.message).at(hidden.node).only_for(Target::onnxruntime);
}

Outcome repair(Model& model, Rewriter& rw) {
  if (rw.settings().target == Target::tensorrt) return no_match();
  const Accepts runs = onnxruntime_kernels(rw.settings());
  if (rw.settings().target == Target::onnx) return warn(model, runs);
  if (auto hidden = kernel_hidden_by_calls(model, runs); hidden.node) return hidden;

  auto found = find_substitutions(model, runs);
  std::erase_if(found, [](const Substitution& one) { return !one.possible() || !one.exact; });
  if (found.empty()) return no_match();
  const auto changed = compute_in_substitutes(rw, found, runs);
  return fixed("ONNX Runtime has no CPU kernel for {}; computed {} in {}", list_refused(found),
               count_nodes(changed), list_substitutes(found))
      .at(found.front().node);
}

}  // namespace

Rule rule() {
  return {.name = "kernel-missing",
          .summary = "ONNX Runtime has no CPU kernel for an operator in its type",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::kernel_missing
