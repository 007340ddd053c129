#include "lib/graph/protos.h"

#include "lib/graph/detail/constants.h"

namespace onnx_fix {

onnx::ModelProto& proto_of(const Model& model) { return *model.data().proto; }
const onnx::NodeProto& proto_of(Node node) { return *node.data()->proto; }
const onnx::FunctionProto* function_of(Graph graph) { return graph.data()->function; }
const onnx::TensorProto* initializer_of(Value value) { return value.data()->initializer; }
const onnx::TensorProto* stored_tensor(Value value) { return stored_tensor(*value.data()); }
const TensorStore* store_of(const Model& model) { return model.data().store; }

}  // namespace onnx_fix
