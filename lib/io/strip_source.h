#pragma once

namespace onnx {
class ModelProto;
}

namespace onnx_fix::io {

/// Cuts the stack traces that PyTorch recorded down to file names and line numbers, and drops
/// PyTorch's own frames. Returns the number of nodes that changed.
int strip_source(onnx::ModelProto& model);

}  // namespace onnx_fix::io
