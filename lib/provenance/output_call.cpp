#include "lib/provenance/output_call.h"

#include <cstddef>

#include "lib/provenance/recorded_call.h"
#include "lib/provenance/signature.h"

namespace onnx_fix::torch {

std::string_view fx_output_name(Value output) {
  if (!output.is_graph_output()) return {};
  const Values outputs = output.graph().outputs();
  const auto names = output_names(output.graph());
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (outputs[i] == output) return names[i];
  }
  return {};
}

Node node_of_call(Value value) {
  const Node node = value.producer();
  return node.is("Identity") && !call_head(node) ? node.input(0).producer() : node;
}

}  // namespace onnx_fix::torch
