// The target lacks an operator, or a form or a type of it, and has others that give the same
// result.
//   Softplus(x)  ->  Relu(x) + Log1p(Exp(-Abs(x)))

#include "passes/rule.h"
#include "passes/support/illegal_nodes.h"

namespace onnx_fix::passes::kernel_needs_formula {
namespace {

Outcome repair(const IllegalNode& illegal, Rewriter& rw) {
  const Node node = illegal.node;
  const Objection* objection = find_objection(illegal, &Objection::is_about_kernel);
  if (objection == nullptr) return no_match("the target has a kernel for it");
  if (node.fault() != nullptr && find_objection(illegal, &Objection::is_universal) == nullptr)
    return no_match("the node is invalid");

  // Another type keeps the operator, which is faster than its formula. The rules after this one see
  // to that.
  const auto retyped = substitutions_for({&illegal, 1}, rw.profile(), &Objection::is_about_kernel);
  const Substitution substitution = retyped.empty() ? Substitution{} : retyped.front();
  if (substitution.is_plain_widening()) return no_match("a wider type gives the same result");
  Legalizer::Options options{.may_change_type = false, .may_be_inexact = !substitution.possible()};
  if (substitution.possible() && substitution.exact) options.max_cost = last_resort - 1;

  const Legalized legalized = legalize(node, *objection, rw, options);
  if (!legalized) return no_match("no other operators give the same result");
  // The model as it came has no such fault.
  if (node.is("Constant") && !node.origin().is("Constant")) {
    return fixed("{}, so the constant that a repair added here is stored in another form",
                 rw.profile().describe(*objection, node))
        .as(Severity::note);
  }
  const bool would_not_run = !objection->is_about_type() || !legalized.assumption.empty();
  return outcome_of(legalized, rw.profile().describe(*objection, node),
                    legalized.is_by_profile ? "the profile's lowering takes its place"
                    : node.callee()         ? "the body takes the place of the call"
                                            : "other operators give the same result")
      .as(would_not_run ? Severity::error : Severity::warning);
}

}  // namespace

Rule rule() {
  return {
      .name = "kernel-needs-formula",
      .summary =
          "The target lacks an operator or its kernel, and other operators give the same result",
      .severity = Severity::warning,
      .evidence = Evidence::runtime,
      .opt_in = true,
      .default_target = "onnxruntime",
      .is_about_kernels = true,
      .on_illegal_node = repair};
}

}  // namespace onnx_fix::passes::kernel_needs_formula
