// A node has an attribute that its opset lacks, with the value that changes nothing.
//   Reshape<allowzero = 0>(x, s) at opset 13  ->  Reshape(x, s)

#include "passes/rule.h"

#include "passes/spec/versions/neutral.h"

namespace onnx_fix::passes::attribute_unknown {
namespace {

// Converters between opsets leave such attributes behind. One with any other value asks for
// something that the opset cannot do, and the validator reports it.
Outcome repair(Node node, Rewriter& rw) {
  if (!node.fault() || !node.schema()) return no_match("the node is valid");
  std::string dropped;
  for (const std::string& name : node.attr_names()) {
    if (node.schema()->attribute(name)) continue;
    const auto value = node.attr(name);
    if (!value || !versions::is_neutral(node, name, *value)) continue;
    rw.remove_attr(node, name);
    dropped += (dropped.empty() ? "" : ", ") + name;
  }
  if (dropped.empty()) return no_match("it has no unknown attribute that can be removed");
  return fixed("opset {} does not have {}, and the value changes nothing",
               node.graph().opset(node.domain()).value_or(0), dropped);
}

}  // namespace

Rule rule() {
  return {.name = "attribute-unknown",
          .summary = "A node has an attribute that its opset lacks, set to the default value",
          .on_node = repair};
}

}  // namespace onnx_fix::passes::attribute_unknown
