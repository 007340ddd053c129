// An operator is newer than the opset, or was withdrawn before it.
//   Gelu(x)           ->  x * 0.5 * (1 + Erf(x / sqrt(2)))
//   Scatter(x, i, s)  ->  ScatterElements(x, i, s)

#include "passes/rule.h"

#include "passes/spec/versions/conversion.h"
#include "passes/spec/versions/fits.h"
#include "passes/spec/versions/steps.h"
#include "passes/support/illegal_nodes.h"

namespace onnx_fix::passes::operator_not_in_opset {
namespace {

using namespace versions;

Outcome replace_withdrawn(Node node, Rewriter& rw) {
  if (node.schema() == nullptr || !node.schema()->deprecated || rw.opset() < oldest_target_opset)
    return no_match("the opset has the operator");
  const int withdrawn_in = node.schema()->since_version;
  const Step* step = find_step(node.op(), withdrawn_in);
  if (step == nullptr || !fits(node, find_schema(node.op(), withdrawn_in - 1)))
    return no_match("it does not fit the last definition either");
  Draft draft(node, node.inputs(), rw);
  try {
    step->up(draft);
  } catch (const Obstacle& obstacle) {
    return cannot_fix("opset {} withdrew the operator, and {}", withdrawn_in, obstacle.what());
  }
  if (!apply(draft, rw)) return no_match("no operator replaces it");
  return fixed("opset {} replaced the operator by {}", withdrawn_in,
               draft.results().front().producer().op());
}

Outcome lower(const IllegalNode& illegal, Rewriter& rw) {
  const Node node = illegal.node;
  const Objection* objection = find_objection(
      illegal, [](const Objection& one) { return one.kind == Objection::Kind::not_in_opset; });
  if (objection == nullptr) return no_match("the opset has the operator");

  const Schema* later = later_schema(node);
  const Legalized legalized = legalize(node, *objection, rw);
  if (!legalized && later == nullptr) return no_match("no opset has the operator");
  Outcome outcome = outcome_of(legalized, rw.profile().describe(*objection, node),
                               "older operators give the same result");
  if (later == nullptr) return outcome;
  return std::move(outcome).hint(
      legalized ? fmt::format("--opset {} would keep the operator", later->since_version)
                : fmt::format("raise the opset with --opset {}",
                              std::max(later->since_version, oldest_target_opset)));
}

}  // namespace

Rule rule() {
  return {.name = "operator-not-in-opset",
          .summary = "An operator is newer than the model's opset, or was withdrawn before it",
          .on_illegal_node = lower};
}

// A withdrawn operator is replaced first of all, so that the other rules see its successor.
namespace withdrawn {
Rule rule() {
  Rule early = operator_not_in_opset::rule();
  early.on_illegal_node = nullptr;
  early.ops = {"Scatter", "Upsample"};
  early.on_node = replace_withdrawn;
  return early;
}
}  // namespace withdrawn

}  // namespace onnx_fix::passes::operator_not_in_opset
