#include "passes/support/illegal_nodes.h"

#include <algorithm>

#include "lib/legalize/regions.h"

namespace onnx_fix::passes {

const Objection* find_objection(const IllegalNode& illegal, const ObjectionFilter& passes) {
  const auto found = std::ranges::find_if(illegal.objections, passes);
  return found == illegal.objections.end() ? nullptr : &*found;
}

Legalized legalize(Node node, const Objection& objection, Rewriter& rw,
                   const Legalizer::Options& options) {
  const RuleContext& context = rw.context();
  const bool has_fallback = objection.is_universal() && context.target != context.specification;
  Legalizer::Options first = options;
  first.may_be_inexact = options.may_be_inexact && !has_fallback;
  Legalized legalized = context.target->legalize(node, node.inputs(), rw, first);
  if (!legalized && has_fallback)
    legalized = context.specification->legalize(node, node.inputs(), rw, options);
  if (legalized) rw.replace_node(node, legalized.results, legalized.copy);
  return legalized;
}

Outcome outcome_of(const Legalized& legalized, const std::string& fault, std::string_view success) {
  if (!legalized) return cannot_fix("{}; {}", fault, legalized.why_not());
  if (legalized.assumption.empty())
    return fixed("{}{}{}", fault, success.empty() ? "" : "; ", success);
  return fixed("{}; another form gives the same result only if {}", fault, legalized.assumption)
      .unsafe();
}

std::vector<Substitution> substitutions_for(std::span<const IllegalNode> illegal,
                                            const Profile& profile, const ObjectionFilter& passes) {
  std::vector<Substitution> found;
  for (const auto& [node, objections] : illegal) {
    if (std::ranges::none_of(objections, passes) ||
        !std::ranges::all_of(objections, &Objection::is_about_type))
      continue;
    if (auto one = find_substitution(node, profile.accepted_types()))
      found.push_back(*std::move(one));
  }
  return found;
}

std::size_t substitute_types(Rewriter& rw, const std::vector<Substitution>& substitutions) {
  const auto retyped = build_regions(rw, substitutions, rw.profile().accepted_types());
  for (const auto& [node, copy, results] : retyped) rw.replace_node(node, results, copy);
  return retyped.size();
}

}  // namespace onnx_fix::passes
