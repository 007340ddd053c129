#include <algorithm>
#include <optional>

#include "passes/spec/versions/conversion.h"
#include "passes/spec/versions/fits.h"
#include "passes/spec/versions/steps.h"

namespace onnx_fix::passes::operator_not_in_opset {
namespace {

using namespace versions;

/// The first later opset that has the node as it is written.
std::optional<int> opset_that_has(Node node, int opset) {
  for (int later = opset + 1; later <= newest_opset(); ++later) {
    if (fits(node, find_schema(node.op(), later))) return later;
  }
  return {};
}

Outcome replace_withdrawn(Node node, Rewriter& rw) {
  const int withdrawn_in = node.schema()->since_version;
  const Step* step = find_step(node.op(), withdrawn_in);
  if (step == nullptr || !fits(node, find_schema(node.op(), withdrawn_in - 1))) return no_match();
  Draft draft(node, node.inputs(), rw);
  try {
    step->up(draft);
  } catch (const Obstacle& obstacle) {
    return cannot_fix("opset {} withdrew the operator, and {}", withdrawn_in, obstacle.what());
  }
  if (!draft.apply()) return no_match();
  return fixed("opset {} replaced the operator by {}", withdrawn_in,
               draft.results().front().producer().op());
}

Outcome spell_out(Node node, Rewriter& rw) {
  const auto needed = opset_that_has(node, rw.opset());
  if (!needed || rw.settings().opset >= needed) return no_match();
  const auto fault =
      fmt::format("the operator needs opset {}, and the model has {}", *needed, rw.opset());
  const auto expand = rw.opset() >= oldest_target_opset ? find_expansion(node.op()) : nullptr;
  try {
    require(expand != nullptr, "it has no spelling in older operators");
    Draft draft(node, node.inputs(), rw);
    expand(draft);
    const Nodes invalid = draft.invalid_nodes();
    if (!invalid.empty()) throw Obstacle(describe_invalid(invalid.front()));
    if (!draft.apply()) return no_match();
  } catch (const Obstacle& obstacle) {
    return cannot_fix("{}; {}", fault, obstacle.what())
        .hint(
            fmt::format("raise the opset with --opset {}", std::max(*needed, oldest_target_opset)));
  }
  return fixed("{}; older operators give the same result", fault)
      .hint(fmt::format("--opset {} would keep the operator", *needed));
}

Outcome repair(Node node, Rewriter& rw) {
  if (node.fault() == nullptr || !node.domain().empty() || node.callee() || !node.graph().opset()) {
    return no_match();
  }
  if (node.fault()->kind == Fault::Kind::unknown_operator && node.schema() == nullptr)
    return spell_out(node, rw);
  const bool is_withdrawn = (node.is("Upsample") || node.is("Scatter")) &&
                            node.schema() != nullptr && node.schema()->deprecated;
  return is_withdrawn && rw.opset() >= oldest_target_opset ? replace_withdrawn(node, rw)
                                                           : no_match();
}

}  // namespace

Rule rule() {
  return {.name = "operator-not-in-opset",
          .summary = "An operator is newer than the model's opset, or was withdrawn before it",
          .on_node = repair};
}

}  // namespace onnx_fix::passes::operator_not_in_opset
