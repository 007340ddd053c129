#pragma once

#include <functional>

#include "passes/support/scatter/scatter.h"

// Building scatters. These emit a plain ScatterElements with any reduction, at any opset and type.
// The legalizer sees to an opset or a runtime that lacks it.

namespace onnx_fix::passes::scatter {

/// Why a reduction cannot be built for this node's operands, if so.
std::optional<Outcome> refusal(Value self, Reduction reduction);

/// A type that holds `dtype` and that every opset from 11, and ONNX Runtime, can compute in.
DType working_type(DType dtype);
/// The element that a reduction ignores, as a tensor of shape [1].
Tensor neutral_element(Reduction reduction, DType dtype);
/// `src` cut to the shape of the index, as PyTorch reads it.
Value trimmed_src(Builder& rw, const Scatter& scatter);
/// `trimmed_src`, unless the two shapes are known to agree.
Scatter with_matching_src(Builder& rw, Scatter scatter);
/// Where `moves_whole_rows`: the target of each row, as an int64 vector.
Value row_targets(Builder& rw, const Scatter& scatter);
/// Where `moves_whole_rows`: a vector, shaped to broadcast along the scatter's axis.
Value along_axis(Builder& rw, Value vector, const Scatter& scatter);
/// `value`'s shape with another size, a vector of one element, on the scatter's axis.
Value shape_with(Builder& rw, Value value, const Scatter& scatter, Value size);

/// PyTorch's `scatter_reduce`.
Value reduce(Builder& rw, const Scatter& scatter, Reduction reduction, bool include_self = true);

/// What `build` makes of a ScatterElements or ScatterND node. It gets the latter as a scatter of
/// rows into a matrix, since ONNX Runtime's ScatterND races on repeated indices.
Value as_elements(Builder& rw, Node node, const std::function<Value(const Scatter&)>& build);

// mean.cpp
Value mean(Builder& rw, const Scatter& scatter, bool include_self);

// expansion.cpp
/// A sum, product, max or min from operators of opset 11, in O(n log n).
Value expand(Builder& rw, const Scatter& scatter, Reduction reduction);

}  // namespace onnx_fix::passes::scatter
