// Reports each node for which the legalizer finds no way to the target. The graph stays as it is.

#include "lib/legalize/node_form.h"
#include "passes/rule.h"
#include "passes/spec/versions/conversion.h"
#include "passes/support/illegal_nodes.h"

namespace onnx_fix::passes::kernel_unavailable {
namespace {

Outcome report_opset(Model& model, Rewriter& rw) {
  const auto opset = model.main_graph().opset();
  const int oldest = rw.profile().oldest_opset;
  if (opset.value_or(oldest) >= oldest) return no_match("the target has kernels for this opset");
  const auto newer = versions::first_exact_opset(model, rw, std::max(oldest, 13));
  return cannot_fix("the opset is {}, and before {} {} lacks most kernels", *opset, oldest,
                    rw.profile().title)
      .as(Severity::warning)
      .hint(newer ? fmt::format("raise it with --opset {}", *newer) : "");
}

/// Whether pinning the inputs would fix every size that the node reads.
bool follows_input_sizes(Node node) {
  const Graph graph = node.graph();
  const Model& model = graph.model();
  return sizes::has_dynamic_input(model) &&
         std::ranges::all_of(
             node.inputs(),
             [&](Value input) { return !input || sizes::of(model).dims(input).has_value(); }) &&
         !sizes::may_select_nothing(node.input(0));
}

std::string hint_for(Node node, const Objection& objection, const Legalized& failure) {
  const Limit* limit = objection.limit;
  if (limit != nullptr && !limit->hint.empty()) return limit->hint;
  const bool needs_sizes = (limit != nullptr && is_about_dynamic_sizes(node, *limit)) ||
                           failure.why_not().find("not fixed") != std::string::npos;
  if (needs_sizes && follows_input_sizes(node)) return "fix the sizes of the inputs with --dim";
  if (limit != nullptr && objection.is_about_type() &&
      limit->first_opset > versions::oldest_target_opset)
    return "a kernel may exist at an older opset (--opset) or in a newer release";
  return "";
}

Outcome report_node(const IllegalNode& illegal, Rewriter& rw) {
  const Node node = illegal.node;
  const Objection* objection = find_objection(illegal, &Objection::is_about_kernel);
  if (objection == nullptr) return no_match("the target has a kernel for it");
  if (node.fault() != nullptr) return no_match("the node is invalid");

  const Legalized legalized = rw.context().target->legalize(node, node.inputs(), rw, {});
  if (legalized) return no_match("another rule has a repair for it");
  const std::string hint = hint_for(node, *objection, legalized);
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
