#include <vector>

#include "lib/rewrite/rule.h"
#include "passes/targets/kernel_table.h"

namespace onnx_fix::passes::kernel_unavailable {
namespace {

/// The kernel table starts here, as does the runtime's support.
constexpr int oldest_supported_opset = 7;

Outcome report(Model& model, Rewriter& rw) {
  if (const auto opset = model.main_graph().opset(); opset && *opset < oldest_supported_opset) {
    return cannot_fix("the opset is {}, and before {} ONNX Runtime lacks most kernels", *opset,
                      oldest_supported_opset)
        .as(Severity::warning)
        .hint("raise it with --opset 13");
  }
  auto found = find_substitutions(model, onnxruntime_kernels(rw.settings()));
  std::erase_if(
      found, [](const Substitution& one) { return one.possible() || one.node.fault() != nullptr; });
  if (found.empty()) return no_match();
  return cannot_fix("ONNX Runtime has no CPU kernel for {}, and no other type can stand in",
                    list_refused(found))
      .at(found.front().node)
      .hint("a kernel may exist at an older opset (--opset) or in a newer release");
}

}  // namespace

Rule rule() {
  return {.name = "kernel-unavailable",
          .summary = "ONNX Runtime has no CPU kernel that could compute a node",
          .evidence = Evidence::runtime,
          .opt_in = true,
          .implied_by = {Target::onnxruntime},
          .on_model = report};
}

}  // namespace onnx_fix::passes::kernel_unavailable
