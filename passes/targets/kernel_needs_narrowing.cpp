// The target has a kernel only for a type with fewer digits.
//   Conv(x, w)  ->  Cast(Conv(Cast(x, float32), Cast(w, float32)), float64)

#include "passes/rule.h"
#include "passes/support/illegal_nodes.h"

namespace onnx_fix::passes::kernel_needs_narrowing {
namespace {

Outcome repair(std::span<const IllegalNode> illegal, Rewriter& rw) {
  const Profile& profile = rw.profile();
  auto found = substitutions_for(illegal, profile, &Objection::is_about_kernel);
  std::erase_if(found, [](const Substitution& one) {
    return !one.possible() || one.exact || one.node.fault() != nullptr;
  });
  if (found.empty()) return no_match("no node needs a narrower type");

  const auto changed = substitute_types(rw, found);
  return fixed("{} has no {} for {}, unless {} lose{} digits in {}", profile.title, profile.kernel,
               list_refused(found), count_nodes(changed), changed == 1 ? "s" : "",
               list_substitutes(found))
      .at(found.front().node)
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "kernel-needs-narrowing",
          .summary = "The target has a kernel only for a type with fewer digits",
          .evidence = Evidence::runtime,
          .opt_in = true,
          .default_target = "onnxruntime",
          .is_about_kernels = true,
          .on_illegal_nodes = repair};
}

}  // namespace onnx_fix::passes::kernel_needs_narrowing
