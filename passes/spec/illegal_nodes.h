#pragma once

#include <functional>
#include <span>
#include <vector>

#include "lib/rewrite/rule.h"

// What the rules that hand nodes to the legalizer have in common.

namespace onnx_fix::passes {

using ObjectionFilter = std::function<bool(const Objection&)>;

/// The first objection that passes; null if none does.
const Objection* find_objection(const IllegalNode& illegal, const ObjectionFilter& passes);

/// Replaces the node if there is a way. If the objection holds under every target and this one
/// takes no way around it, any valid one will do.
Legalized legalize(Node node, const Objection& objection, Rewriter& rw,
                   const Legalizer::Options& options = {});

/// A finding for what `legalize` gave: `fault`, and then the condition or the reason for failing.
Outcome outcome_of(const Legalized& legalized, const std::string& fault,
                   std::string_view success = {});

/// How other types would do for each node that has an objection which passes, and none but to
/// types.
std::vector<Substitution> substitutions_for(std::span<const IllegalNode> illegal,
                                            const Profile& profile, const ObjectionFilter& passes);

/// Carries them out, in regions, and returns the number of nodes that changed type.
std::size_t substitute_types(Rewriter& rw, const std::vector<Substitution>& substitutions);

}  // namespace onnx_fix::passes
