// A node has the form that its operator has in another opset.
//   Clip<min = 0.0>(x) at opset 13  ->  Clip(x, 0)

#include "passes/rule.h"

#include "passes/spec/versions/steps.h"

namespace onnx_fix::passes::node_from_other_opset {
namespace {

using namespace versions;

/// An attribute that shows which opset a node was written for, and the step from there.
struct MarkerAttribute {
  std::string_view op;
  std::string_view attribute;
  StepFunction step;
};

constexpr auto marker_attributes = std::to_array<MarkerAttribute>({
    {"Clip", "min", clip_to_inputs},
    {"Clip", "max", clip_to_inputs},
    {"Dropout", "ratio", dropout_to_input},
    {"Pad", "pads", pad_to_inputs},
    {"Reshape", "allowzero", reshape_without_allowzero},
    {"Shape", "start", shape_without_range},
    {"Shape", "end", shape_without_range},
    {"Slice", "starts", slice_to_inputs},
    {"Split", "split", split_to_input},
    {"Split", "num_outputs", split_without_count},
    {"TopK", "k", top_k_to_input},
});

void bring_to_opset(Draft& draft, const Schema& schema) {
  const Node node = draft.node();
  for (const MarkerAttribute& marker : marker_attributes) {
    const std::string name(marker.attribute);
    if (!node.is(marker.op) || schema.attribute(name) || !draft.has_attr(name)) continue;
    require(node.is("Reshape") || node.inputs().size() == 1,
            "it also has inputs for the same purpose");
    if (draft.results().empty()) marker.step(draft);
  }
  if (!node.is("Split")) return;
  if (schema.attribute("split")) split_to_attribute(draft);
  if (schema.attribute("num_outputs") && !draft.has_attr("num_outputs")) split_state_count(draft);
}

// Such nodes remain when the number in opset_import is changed without converting the graph.
Outcome repair(Node node, Rewriter& rw) {
  if (!node.fault() || !node.schema() || !node.domain().empty() || rw.opset() < 11)
    return no_match("the node is valid, or its opset is before 11");
  Draft draft(node, node.inputs(), rw);
  try {
    bring_to_opset(draft, *node.schema());
  } catch (const Obstacle& obstacle) {
    return cannot_fix("it is written for another opset than {}, and {}", rw.opset(),
                      obstacle.what());
  }
  if (!apply(draft, rw)) return no_match("its fault is not the form of another opset");
  if (draft.assumption().empty())
    return fixed("it is written for another opset than {}", rw.opset());
  return fixed("it is written for another opset than {}, where it is the same only if {}",
               rw.opset(), draft.assumption())
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "node-from-other-opset",
          .summary = "A node has the attributes or inputs that it takes in another opset",
          .ops = {"Clip", "Dropout", "Pad", "Reshape", "Shape", "Slice", "Split", "TopK"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::node_from_other_opset
