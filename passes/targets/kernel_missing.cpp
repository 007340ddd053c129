// The target has no kernel for an operator in its type, and has one for a type that holds the same
// values.
//   Add(a, b)  ->  Cast(Add(Cast(a, float32), Cast(b, float32)), bfloat16)

#include "passes/rule.h"

#include "passes/support/illegal_nodes.h"

namespace onnx_fix::passes::kernel_missing {
namespace {

Outcome repair(std::span<const IllegalNode> illegal, Rewriter& rw) {
  const Profile& profile = rw.profile();
  auto found = substitutions_for(illegal, profile, &Objection::is_about_kernel);
  const auto is_lossy = [](const Substitution& one) { return !one.possible() || !one.exact; };
  // Without the target, one warning stands for all the rules about kernels.
  if (!rw.context().is_advice) std::erase_if(found, is_lossy);
  if (found.empty()) return no_match("no wider type would help");
  if (rw.context().is_advice)
    return fixed("{} has no {} for {}", profile.title, profile.kernel, list_refused(found))
        .at(found.front().node);

  // Half precision that the opset itself refuses joins the same regions, so that no rounding comes
  // between.
  found = substitutions_for(illegal, profile, [](const Objection& objection) {
    return objection.is_about_kernel() ||
           (objection.kind == Objection::Kind::invalid_type && is_half(objection.dtype));
  });
  std::erase_if(found, is_lossy);
  const auto changed = substitute_types(rw, found);
  return fixed("{} has no {} for {}; computed {} in {}", profile.title, profile.kernel,
               list_refused(found), count_nodes(changed), list_substitutes(found))
      .at(found.front().node);
}

}  // namespace

Rule rule() {
  return {.name = "kernel-missing",
          .summary = "The target has no kernel for an operator in its type",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .is_about_kernels = true,
          .on_illegal_nodes = repair};
}

}  // namespace onnx_fix::passes::kernel_missing
