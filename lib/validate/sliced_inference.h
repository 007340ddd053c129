#pragma once

namespace onnx {
class ModelProto;
}

namespace onnx_fix {

/// ONNX's strict inference, on a few hundred of the main graph's nodes at a time. Given a whole
/// graph, ONNX copies its table of all values for every subgraph, which takes quadratic time.
/// Throws for the same models as ONNX does. `model` must have passed the checker, and is altered.
void infer_in_slices(onnx::ModelProto& model, int nodes_per_slice = 256);

}  // namespace onnx_fix
