#pragma once

namespace onnx {
class OpSchema;
}

namespace onnx_fix {

/// Makes a schema's inference throw for the invalid nodes on which it would crash or never end.
void guard_inference(onnx::OpSchema& schema);

}  // namespace onnx_fix
