#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/validate/validator.h"

namespace onnx_fix {

// node_checks.cpp: what neither ONNX's checker nor its inference notices in a node.
std::optional<std::string> overlooked_fault(Node node);
/// The subset of those checks that concerns ranks, sizes and axes.
std::optional<std::string> misshapen_inputs(Node node);

// graph_checks.cpp: order, outputs, annotations, stored tensors and imports.
std::vector<Problem> graph_problems(Graph graph);

// onnx_checks.cpp
struct OnnxVerdict {
  std::optional<std::string> error;
  bool ran_inference = false;
};
/// ONNX's own checker and strict inference, on a whole model, which is left as it is.
OnnxVerdict run_onnx_checks(onnx::ModelProto& proto, const Model& model);

}  // namespace onnx_fix
