#pragma once

#include "lib/rewrite/builder.h"

namespace onnx_fix::passes {

/// Max, Min, Clip or Relu of int32 or int64, on these inputs, in Less and Where. Exporters compute
/// shapes with them, and old opsets have them for floats only. Null for any other node.
Value extreme_by_where(Node node, const Values& inputs, Builder& builder);

}  // namespace onnx_fix::passes
