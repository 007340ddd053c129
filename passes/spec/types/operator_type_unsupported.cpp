// The operator's definition does not allow the type that it is given.
//   Conv(x, w)  ->  Cast(Conv(Cast(x, float32), Cast(w, float32)), bfloat16)
//   Max(a, b)   ->  Where(a < b, b, a), for integers before opset 12

#include "passes/rule.h"

#include "passes/support/illegal_nodes.h"

namespace onnx_fix::passes::operator_type_unsupported {
namespace {

bool is_invalid_type(const Objection& objection) {
  return objection.kind == Objection::Kind::invalid_type;
}

bool allowed_at(int opset, Node node, const Schema::Formal& formal, DType dtype) {
  const Schema* schema = find_schema(node.op(), opset, node.domain());
  if (schema == nullptr) return false;
  const auto allows = [&](const Schema::Formal& other) {
    return other.name == formal.name && other.allows(dtype);
  };
  return std::ranges::any_of(schema->inputs, allows) ||
         std::ranges::any_of(schema->outputs, allows);
}

/// The first opset at which every one of the nodes is valid as it stands.
std::optional<int> opset_that_allows(const std::vector<Substitution>& substitutions) {
  const int current = substitutions.front().node.graph().opset().value_or(0);
  for (int opset = current + 1; opset <= newest_opset(); ++opset) {
    const auto is_allowed = [&](const Substitution& one) {
      return std::ranges::all_of(one.changes, [&](const Substitution::Change& change) {
        return allowed_at(opset, one.node, *change.binding.formal, change.binding.dtype);
      });
    };
    if (std::ranges::all_of(substitutions, is_allowed)) return opset;
  }
  return {};
}

bool is_part_of_region(const Substitution& one) {
  return one.possible() && one.exact && is_half(one.refused);
}

Outcome repair_node(const IllegalNode& illegal, Rewriter& rw) {
  const Node node = illegal.node;
  const Objection* objection = find_objection(illegal, is_invalid_type);
  if (objection == nullptr) return no_match("its definition allows its types");
  const auto found = substitutions_for({&illegal, 1}, rw.profile(), is_invalid_type);
  if (!found.empty() && is_part_of_region(found.front()))
    return no_match("it is widened together with its neighbours");

  // No lowering helps if a fractional result is declared as an integer. promotion-missing or the
  // validator reports those.
  const bool is_whole = is_integer(objection->dtype) || objection->dtype == DType::boolean;
  if (is_whole && arithmetic_of(node) == Arithmetic::real &&
      node.output().dtype() == objection->dtype)
    return no_match("its results would be fractions");
  const Legalized legalized = legalize(node, *objection, rw, {.max_cost = last_resort - 1});
  if (!legalized) return no_match("no other type or operator gives the same result");

  const auto used =
      found.empty() || !found.front().possible() ? "another type" : list_substitutes(found);
  return outcome_of(
      legalized, rw.profile().describe(*objection, node),
      legalized.copy ? used + " gives the same results" : "other operators give the same results");
}

Outcome repair_half_precision(std::span<const IllegalNode> illegal, Rewriter& rw) {
  auto found = substitutions_for(illegal, rw.profile(), is_invalid_type);
  std::erase_if(found, [](const Substitution& one) { return !is_part_of_region(one); });
  if (found.empty()) return no_match("the opset allows every use of half precision");

  const auto native = opset_that_allows(found);
  const auto changed = substitute_types(rw, found);
  return fixed("the opset does not allow {}; float32 is used instead in {}", list_refused(found),
               count_nodes(changed))
      .at(found.front().node)
      .hint(native ? fmt::format("--opset {} would keep the type", *native) : "");
}

}  // namespace

Rule rule() {
  return {.name = "operator-type-unsupported",
          .summary = "An operator is given a type that its opset does not allow",
          .on_illegal_node = repair_node,
          .on_illegal_nodes = repair_half_precision};
}

}  // namespace onnx_fix::passes::operator_type_unsupported
