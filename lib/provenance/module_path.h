#pragma once

#include <string>

namespace onnx_fix {

class Node;

/// The PyTorch submodule that the node was exported from, as `get_submodule` takes it:
/// "model.layers.3.self_attn". Empty for the top module, and where the file does not say.
std::string module_path(Node node);

}  // namespace onnx_fix
