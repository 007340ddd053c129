#pragma once

#include <functional>
#include <span>
#include <vector>

#include "lib/rewrite/rule.h"

// Helpers for the rules that hand nodes to the legalizer.

namespace onnx_fix::passes {

using ObjectionFilter = std::function<bool(const Objection&)>;

/// The first objection that passes the filter; null if none does.
const Objection* find_objection(const IllegalNode& illegal, const ObjectionFilter& passes);

/// Replaces the node if it can be legalized. If the objection holds under every target and this
/// target accepts no replacement, any replacement that is valid ONNX is used.
Legalized legalize(Node node, const Objection& objection, Rewriter& rw,
                   const Legalizer::Options& options = {});

/// A finding for what `legalize` gave: `fault`, and then the condition or the reason for failing.
Outcome outcome_of(const Legalized& legalized, const std::string& fault,
                   std::string_view success = {});

/// A type substitution for each node whose objections are all about types, and of which one passes
/// the filter.
std::vector<Substitution> substitutions_for(std::span<const IllegalNode> illegal,
                                            const Profile& profile, const ObjectionFilter& passes);

/// Applies the substitutions to connected regions, and returns the number of nodes that changed
/// type.
std::size_t substitute_types(Rewriter& rw, const std::vector<Substitution>& substitutions);

}  // namespace onnx_fix::passes
