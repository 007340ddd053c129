#pragma once

#include <string_view>

#include "lib/builder/builder.h"
#include "lib/rewrite/outcome.h"

// Helpers for the rules that compare a graph with its recorded calls.

namespace onnx_fix::passes::calls {

/// The input of the `op` node that makes `value`, or else `value` itself.
Value behind(Value value, std::string_view op);

/// The warning for a faulty call that may have been corrected by hand (`CallSite::is_patched`),
/// where a second correction would do harm.
Outcome possibly_patched(std::string_view fault);

/// log(exp(x) + exp(y)) without overflow or underflow.
Value log_add_exp(Builder& b, Value x, Value y);

/// Integer division that rounds down, or towards zero. A divisor of 0, for which PyTorch raises
/// and ONNX Runtime kills the process, counts as 1.
Value divide_integers(Builder& b, Value dividend, Value divisor, bool round_down);

struct Moments {
  Value mean;
  Value variance;  // biased
};
/// The reduced axes are kept.
Moments moments(Builder& b, Value x, const Ints& axes);
/// 1 / sqrt(variance + epsilon), with the epsilon of a normalisation node.
Value inverse_deviation(Builder& b, Value variance, Node norm);

}  // namespace onnx_fix::passes::calls
