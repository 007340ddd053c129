#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/graph/graph.h"

// A node as the conditions of a limit see it.

namespace onnx_fix {

/// The attribute or its default. Empty where the node has no value for it.
std::string attribute_text(Node node, const std::string& name);

/// For each input, what a runtime knows of it on loading the model: "float32[?, 8]",
/// "constant float32[8]", "int64[2] = [0, -1]", or "" for one that is left out.
std::vector<std::string> input_forms(Node node);

/// Where a value comes from: "absent", "constant", "feedable" for an initializer that can be fed,
/// "known" if it can be folded, "sizes" for a few numbers that follow from shapes, or else "data".
std::string_view source_of(Value value);

/// Whether it is arithmetic on sizes, or is folded when the model is loaded.
bool needs_no_device(Node node);

/// Whether it is an ATen or Caffe2 node, which PyTorch leaves where it has no translation.
bool is_left_by_exporter(Node node);

/// Whether a node with that operator reads an output of this one.
bool feeds(Node node, std::string_view op);

}  // namespace onnx_fix
