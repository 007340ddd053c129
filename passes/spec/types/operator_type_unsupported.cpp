#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "lib/graph/traits.h"
#include "lib/rewrite/rule.h"
#include "passes/spec/types/integer_extremes.h"
#include "passes/spec/types/regions.h"

namespace onnx_fix::passes::operator_type_unsupported {
namespace {

bool allowed_at(int opset, Node node, const Schema::Formal& formal, DType dtype) {
  const Schema* schema = find_schema(node.op(), opset, node.domain());
  if (schema == nullptr) return false;
  const auto allows = [&](const Schema::Formal& other) {
    return other.name == formal.name && other.allows(dtype);
  };
  return std::ranges::any_of(schema->inputs, allows) ||
         std::ranges::any_of(schema->outputs, allows);
}

/// What the specification allows, now or at the opset that the user has asked to raise it to.
Accepts specification(const Settings& settings) {
  return [raised = settings.opset](Node node, const Schema::Formal& formal, DType dtype) {
    if (formal.allows(dtype) || is_index_or_condition(formal)) return true;
    return raised > node.graph().opset() && allowed_at(*raised, node, formal, dtype);
  };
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

Outcome repair_node(Node node, Rewriter& rw) {
  if (node.fault() == nullptr) return no_match();
  const Accepts accepts = specification(rw.settings());
  const auto found = find_substitution(node, accepts);
  if (!found || is_part_of_region(*found)) return no_match();
  if (is_integer(found->refused) && (node.is("Floor") || node.is("Ceil") || node.is("Round"))) {
    rw.replace(node.output(), rw.op("Identity", {node.input(0)}));
    return fixed("does not take {}, which needs no rounding", found->refused);
  }
  if (found->refused == DType::boolean && node.is("BitwiseNot")) {
    rw.replace(node.output(), rw.op("Not", {node.input(0)}));
    return fixed("does not take bool, for which there is Not");
  }
  if (const Value result = extreme_by_where(node, node.inputs(), rw)) {
    rw.replace(node.output(), result);
    return fixed("does not take {}; Less and Where give the same results", found->refused);
  }
  if (!found->possible()) return no_match();  // promotion-missing or the validator reports it

  compute_in_substitutes(rw, {*found}, accepts);
  return fixed("does not take {}; {} {}", found->refused, list_substitutes({*found}),
               found->exact ? "gives the same results" : "can stand in, with fewer digits")
      .unsafe(!found->exact);
}

Outcome repair_half_precision(Model& model, Rewriter& rw) {
  // There kernel-missing widens these nodes, in one region with their neighbours.
  if (rw.settings().target == Target::onnxruntime) return no_match();
  const Accepts accepts = specification(rw.settings());
  std::vector<Substitution> found;
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) {
      auto one = node.fault() != nullptr ? find_substitution(node, accepts) : std::nullopt;
      if (one && is_part_of_region(*one)) found.push_back(std::move(*one));
    }
  }
  if (found.empty()) return no_match();

  const auto native = opset_that_allows(found);
  const auto changed = compute_in_substitutes(rw, found, accepts);
  return fixed("the opset does not allow {}; float32 takes its place in {}", list_refused(found),
               count_nodes(changed))
      .at(found.front().node)
      .hint(native ? fmt::format("--opset {} would keep the type", *native) : "");
}

}  // namespace

Rule rule() {
  return {.name = "operator-type-unsupported",
          .summary = "An operator is given a type that its opset does not allow",
          .on_node = repair_node,
          .on_model = repair_half_precision};
}

}  // namespace onnx_fix::passes::operator_type_unsupported
