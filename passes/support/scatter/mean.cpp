// A scatter mean as sum / count. No bool is cast to int64, which tract would take for a size.

#include "passes/support/scatter/building.h"

namespace onnx_fix::passes::scatter {
namespace {

// PyTorch allows an index that is narrower than `self`.
bool spans_self(const Scatter& scatter) {
  const auto& self = scatter.self.type().shape;
  const auto& index = scatter.index.type().shape;
  if (!self || !index || self->size() != index->size()) return false;
  const auto rank = std::ssize(*self);
  for (std::size_t i = 0; i < self->size(); ++i) {
    const auto axis = static_cast<std::int64_t>(i);
    const bool is_scattered = axis == scatter.axis || axis == scatter.axis + rank;
    if (!is_scattered && !same_dim((*self)[i], (*index)[i])) return false;
  }
  return true;
}

Value count_hits(Builder& rw, Value slots, Value index, std::int64_t axis) {
  const Value ones = rw.full(rw.shape(index), 1, DType::int64);
  return reduce(rw, {rw.full(slots, 0, DType::int64), index, ones, axis}, Reduction::sum);
}

// How often each slot is hit, in a shape that broadcasts to that of `self`.
Value hits_per_slot(Builder& rw, const Scatter& scatter) {
  if (!moves_whole_rows(scatter)) {
    return count_hits(rw, rw.shape(scatter.self), scatter.index, scatter.axis);
  }
  const Value slots = rw.dim(scatter.self, scatter.axis);
  const Value hits = along_axis(rw, count_hits(rw, slots, row_targets(rw, scatter), 0), scatter);
  if (spans_self(scatter)) return hits;

  const Value reach = shape_with(rw, scatter.index, scatter, slots);
  const Value before = rw.ints(Ints(static_cast<std::size_t>(scatter.index.rank().value_or(0)), 0));
  const Value after = rw.sub(rw.shape(scatter.self), reach);
  return rw.op("Pad", {rw.op("Expand", {hits, reach}), rw.concat({before, after})});
}

// Integer Div truncates, and PyTorch floors.
Expr floored_quotient(Expr sum, Expr count) {
  const Expr quotient = sum / count;
  return Where(sum < quotient * count, quotient - 1, quotient);
}

}  // namespace

Value mean(Builder& rw, const Scatter& scatter, bool include_self) {
  const DType dtype = scatter.self.dtype();
  const DType working = working_type(dtype);
  // Half precision would stall at 2048. Integers wrap in their own type, as PyTorch's do.
  const DType summed = is_float(dtype) ? working : dtype;
  const DType divided = dtype == DType::uint64 ? dtype : working;

  const Value start =
      include_self ? rw.cast(scatter.self, summed) : rw.full(rw.shape(scatter.self), 0, summed);
  const Scatter terms{start, scatter.index, rw.cast(scatter.src, summed), scatter.axis};
  const Expr sum = Expr(rw, reduce(rw, terms, Reduction::sum)).to(divided);

  const Expr hits(rw, hits_per_slot(rw, scatter));
  const Expr is_missed = Equal(hits, 0);
  // Never zero: an integer division by it kills ONNX Runtime.
  const Expr count = (include_self ? hits + 1 : Where(is_missed, 1, hits)).to(divided);
  const bool must_floor = is_integer(dtype) && !is_unsigned(dtype);
  Value result = must_floor ? floored_quotient(sum, count) : sum / count;
  if (!include_self) {
    result = rw.where(is_missed, rw.cast(scatter.self, working), rw.cast(result, working));
  }
  result = rw.cast(result, dtype);
  // Broadcasting against the counts hides the shape from inference.
  const bool keeps_shape = !scatter.self.type().shape || result.type() == scatter.self.type();
  return keeps_shape || rw.opset() < 14 ? result : rw.reshape(result, rw.shape(scatter.self));
}

}  // namespace onnx_fix::passes::scatter
