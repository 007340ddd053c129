// Reports each node for which the legalizer finds no way to the target. The graph stays as it is.

#include "lib/legalize/node_form.h"
#include "passes/rule.h"
#include "passes/support/illegal_nodes.h"

namespace onnx_fix::passes::kernel_unavailable {
namespace {

Outcome report_opset(Model& model, Rewriter& rw) {
  const auto opset = model.main_graph().opset();
  const int oldest = rw.profile().oldest_opset;
  if (opset.value_or(oldest) >= oldest) return no_match("the target has kernels for this opset");
  return cannot_fix("the opset is {}, and before {} {} lacks most kernels", *opset, oldest,
                    rw.profile().title)
      .as(Severity::warning)
      .hint("raise it with --opset 13");
}

Outcome report_node(const IllegalNode& illegal, Rewriter& rw) {
  const Node node = illegal.node;
  const Objection* objection = find_objection(illegal, &Objection::is_about_kernel);
  if (objection == nullptr) return no_match("the target has a kernel for it");
  if (node.fault() != nullptr) return no_match("the node is invalid");

  const Legalized legalized = rw.context().target->legalize(node, node.inputs(), rw, {});
  if (legalized) return no_match("another rule has a repair for it");
  std::string hint = objection->limit != nullptr ? objection->limit->hint : "";
  if (hint.empty() && objection->is_about_type())
    hint = "a kernel may exist at an older opset (--opset) or in a newer release";
  Outcome outcome = outcome_of(legalized, rw.profile().describe(*objection, node));
  if (objection->kind != Objection::Kind::unlisted || node.schema() != nullptr || node.callee())
    return std::move(outcome).hint(hint);

  if (is_left_by_exporter(node)) {
    return std::move(outcome).hint(
        "PyTorch had no translation for it; export again with dynamo=True, and without "
        "operator_export_type");
  }
  if (rw.profile().operators || rw.profile().without.contains(qualified_op(node))) return outcome;
  return std::move(outcome)
      .as(Severity::warning)
      .hint(fmt::format(
          "if you register it from a library of custom operators, use a profile that extends this "
          "target with domains = [\"{}\"]",
          node.domain()));
}

}  // namespace

Rule rule() {
  return {.name = "kernel-unavailable",
          .summary = "The target has no kernel that could compute a node",
          .evidence = Evidence::runtime,
          .opt_in = true,
          .default_target = "onnxruntime",
          .is_about_kernels = true,
          .on_model = report_opset,
          .on_illegal_node = report_node};
}

}  // namespace onnx_fix::passes::kernel_unavailable
