#include <vector>

#include "lib/rewrite/rule.h"
#include "passes/spec/types/regions.h"
#include "passes/targets/kernel_table.h"

namespace onnx_fix::passes::kernel_needs_narrowing {
namespace {

Outcome repair(Model& model, Rewriter& rw) {
  const Accepts runs = onnxruntime_kernels(rw.settings());
  auto found = find_substitutions(model, runs);
  std::erase_if(found, [](const Substitution& one) {
    return !one.possible() || one.exact || one.node.fault() != nullptr;
  });
  if (found.empty()) return no_match();

  const auto changed = compute_in_substitutes(rw, found, runs);
  return fixed("ONNX Runtime has no CPU kernel for {}, unless {} lose{} digits in {}",
               list_refused(found), count_nodes(changed), changed == 1 ? "s" : "",
               list_substitutes(found))
      .at(found.front().node)
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "kernel-needs-narrowing",
          .summary = "ONNX Runtime has a kernel only for a type with fewer digits",
          .evidence = Evidence::runtime,
          .opt_in = true,
          .implied_by = {Target::onnxruntime},
          .on_model = repair};
}

}  // namespace onnx_fix::passes::kernel_needs_narrowing
