#pragma once

#include "lib/graph/detail/data.h"

namespace onnx_fix {

/// A built node inherits its anchor's device configurations whole. This drops each sharding of a
/// tensor that the node does not read or write, which ONNX forbids.
void drop_foreign_shardings(onnx::NodeProto& node);

}  // namespace onnx_fix
