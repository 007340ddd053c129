#pragma once

namespace onnx {
class OpSchema;
}

namespace onnx_fix {

/// ONNX infers nothing for the first version of an operator that changed before opset 7. This gives
/// such a schema the types and ranks that a conversion to a later opset needs.
void add_early_inference(onnx::OpSchema& schema);

}  // namespace onnx_fix
