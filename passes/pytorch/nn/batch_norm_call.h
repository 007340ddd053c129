#pragma once

#include "lib/provenance/recorded_call.h"

namespace onnx_fix::passes::calls {

/// Whether the node was exported from a batch norm with training=True.
inline bool is_training_batch_norm(Node node) {
  const torch::CallHead head = torch::call_head(node);
  if (!head.is("aten._native_batch_norm_legit_functional") &&
      !head.is("aten._native_batch_norm_legit") && !head.is("aten.native_batch_norm")) {
    return false;
  }
  const auto call = torch::recorded_call(node);
  const std::size_t position = head.target.ends_with(".no_stats") ? 3 : 5;
  return call && call->arg(position, "training").boolean() == true;
}

}  // namespace onnx_fix::passes::calls
