#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "lib/rewrite/rule.h"

// The evidence that a reduction or softmax was called with `dtype=`.

namespace onnx_fix::passes::mean {

/// The operators that such a call can become.
std::vector<std::string_view> ops_with_dtype();
/// PyTorch's name for the node's operator: "mean", "log_softmax".
std::string_view function_name(Node node);

struct DTypeRequest {
  DType dtype = DType::unknown;
  Evidence evidence = Evidence::recorded_call;
  /// The Cast that converts the result instead of the input; null if `dtype=` was dropped.
  Node late_cast;
};

/// An optimizer merges equal nodes, so one node may serve several calls with a Cast each.
std::vector<DTypeRequest> dtype_requests(Node node, const Rewriter& rw);

}  // namespace onnx_fix::passes::mean
