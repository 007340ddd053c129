#pragma once

#include <string>

#include "lib/graph/model.h"

// The protobuf messages behind the handles, for code that hands them to ONNX or reads their bytes.
// After edits, `edit::sync_proto` brings them up to date.

namespace onnx {
class FunctionProto;
class NodeProto;
class TensorProto;
}  // namespace onnx

namespace onnx_fix {

onnx::ModelProto& proto_of(const Model& model);
const onnx::NodeProto& proto_of(Node node);
/// Null unless the graph is a function's body.
const onnx::FunctionProto* function_of(Graph graph);
/// The dense initializer, even if the value can be fed. Null if there is none.
const onnx::TensorProto* initializer_of(Value value);
/// The tensor behind an initializer that cannot be fed, or behind a Constant's `value`.
const onnx::TensorProto* stored_tensor(Value value);
/// Null if external tensors cannot be read.
const TensorStore* store_of(const Model& model);

/// The key under which ONNX looks up a function.
std::string function_id(const std::string& domain, const std::string& name,
                        const std::string& overload);

}  // namespace onnx_fix
