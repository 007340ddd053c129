#pragma once

#include "lib/rewrite/rewriter.h"

// Queries whose keys are all masked. A mask is bool, and its last two axes are queries and keys.

namespace onnx_fix::passes::attention {

/// Whether the mask may hide every key from some query.
bool may_hide_a_row(Value mask);

/// Gives those queries zeros in an attention's result. Optimizers fuse an attention up to the node
/// that merges its heads, so the zeros are written after that node where the mask allows it.
void zero_rows_without_keys(Rewriter& rw, Value result, Value mask);

/// Whether that has been done. A lowering keeps the marks of `rule` and changes its nodes, and an
/// optimizer does the opposite.
bool are_rows_zeroed(Value result, Value mask, std::string_view rule);

}  // namespace onnx_fix::passes::attention
