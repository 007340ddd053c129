#include "lib/rewrite/rule.h"
#include "passes/targets/formulas.h"
#include "passes/targets/hidden_types.h"
#include "passes/targets/kernel_table.h"

namespace onnx_fix::passes::kernel_needs_formula {
namespace {

Outcome repair(Node node, Rewriter& rw) {
  if (!node.domain().empty() || node.fault() != nullptr) return no_match();
  const auto found = find_substitution(node, onnxruntime_kernels(rw.settings()));
  // A wider type keeps the operator, which is faster than its formula. But OneHot's three types
  // cannot be widened one by one.
  if (!found || (found->possible() && found->exact && !node.is("OneHot"))) return no_match();
  const Value result = build_formula(node, rw);
  if (!result) return no_match();

  rw.replace(node.output(), result);
  return fixed("ONNX Runtime has no CPU kernel for {}; other operators give the same result",
               found->refused);
}

// A function is copied for each of its calls before the nodes are visited.
Outcome separate_calls(Model& model, Rewriter& rw) {
  return kernel_hidden_by_calls(model, onnxruntime_kernels(rw.settings()));
}

}  // namespace

Rule rule() {
  return {.name = "kernel-needs-formula",
          .summary = "ONNX Runtime lacks a kernel, and other operators give the same result",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .implied_by = {Target::onnxruntime},
          .ops = operators_with_formulas(),
          .on_node = repair,
          .on_model = separate_calls};
}

}  // namespace onnx_fix::passes::kernel_needs_formula
