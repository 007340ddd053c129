// The body of a local function, or the one by which ONNX defines an operator.

#include "lib/graph/infer/infer.h"
#include "lib/graph/versions.h"
#include "passes/lowerings/lowerings.h"
#include "passes/spec/versions/conversion.h"
#include "passes/spec/versions/stepping.h"

namespace onnx_fix::passes::lowerings {

Results function_body(Site& s) {
  Builder& b = s.b;
  const FunctionBody body(s.node, b.opset());
  require(static_cast<bool>(body.graph()), "");
  for (const Import& import : imports(body.graph())) {
    require(import.domain.empty() || b.graph().opset(import.domain) == import.version,
            "its body needs the domain " + import.domain);
  }
  const int source = body.graph().opset().value_or(b.opset());
  const Inlined inlined = b.inline_body(body.graph(), s.node, s.inputs());

  // The body may be written for another opset. An operator that this one lacks is left to the
  // legalizer.
  for (const Node node : source == b.opset() ? Nodes{} : inlined.nodes) {
    infer::node(node);
    if (!node.domain().empty() || node.schema() == nullptr ||
        node.schema() == find_schema(node.op(), source))
      continue;
    require(b.opset() >= versions::oldest_target_opset, "its body is written for a newer opset");
    b.move_to(node);
    versions::Draft draft(node, node.inputs(), b);
    versions::step_between(draft, source, b.opset());
    if (!draft.assumption().empty()) s.assume(draft.assumption());
    if (!draft.is_changed()) continue;
    draft.build();
    b.substitute(node, draft.results());
  }
  return inlined.results;
}

}  // namespace onnx_fix::passes::lowerings
