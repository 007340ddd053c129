#pragma once

#include <optional>

#include "lib/graph/graph.h"

// Both exporters write scaled_dot_product_attention with a mask as
//   MatMul(Where(IsNaN(w), 0, w), values)   with   w = Softmax(Add(scores, Where(mask, a, b)))
// The test for NaN is there only for a bool mask, and the mask's Where may have its branches
// swapped.

namespace onnx_fix::passes::attention {

struct SoftmaxAttention {
  Node product;  // the last MatMul
  Node biased;   // the Add
  Node mask;     // the Where that turns the mask into numbers
  bool zeroes_nan = false;
};

/// The attention that ends in this MatMul.
std::optional<SoftmaxAttention> attention_ending_at(Node product);

/// Whether the node comes from scaled_dot_product_attention, by its recorded call or by a name.
bool is_named_attention(Node node);

}  // namespace onnx_fix::passes::attention
