#include <cmath>
#include <cstddef>
#include <limits>

#include "passes/spec/versions/steps.h"

// The operators of opset 23 that transformers are exported with. These build from opset 11.

namespace onnx_fix::passes::versions {
namespace {

/// Whether the heads lie side by side in the last axis.
bool is_packed(const Draft& draft) {
  require(draft.rank() == 3 || draft.rank() == 4, "its input has neither 3 nor 4 dimensions");
  return draft.rank() == 3;
}

Value unpack(Rewriter& rw, Value packed, std::int64_t heads) {
  require(heads > 0, "its number of heads is not known");
  return rw.op("Reshape", {packed, rw.ints({0, 0, heads, -1})});
}

Value pack(Rewriter& rw, Value value) { return rw.op("Reshape", {value, rw.ints({0, 0, -1})}); }

Value swap_heads_and_tokens(Rewriter& rw, Value value) {
  return rw.op("Transpose", {value}, {{"perm", Ints{0, 2, 1, 3}}});
}

/// An input of Attention as [batch, heads, tokens, size].
Value heads_of(const Draft& draft, std::size_t position) {
  if (!is_packed(draft)) return draft.input(position);
  const auto count = draft.get_int(position == 0 ? "q_num_heads" : "kv_num_heads", 0);
  return swap_heads_and_tokens(draft.rw(), unpack(draft.rw(), draft.input(position), count));
}

/// Neighbouring query heads share a head of the keys and of the values.
Value shared_among(Rewriter& rw, Value shared, Value queries) {
  if (shared.dim(1) && shared.dim(1) == queries.dim(1)) return shared;
  const Value count = rw.squeeze(rw.dim(queries, 1), {0});
  const Value heads = rw.op("Range", {rw.integer(0), count, rw.integer(1)});
  const Value source = rw.div(rw.mul(heads, rw.dim(shared, 1)), count);
  return rw.op("Gather", {shared, source}, {{"axis", 1}});
}

Value scale_of(const Draft& draft, Value queries) {
  Rewriter& rw = draft.rw();
  if (draft.has_attr("scale")) return rw.scalar(draft.get("scale", 1.0F), draft.dtype());
  if (const auto size = queries.dim(3)) {
    return rw.scalar(1 / std::sqrt(static_cast<double>(*size)), draft.dtype());
  }
  const DType wide = is_half(draft.dtype()) ? DType::float32 : draft.dtype();
  const Value root = rw.op("Sqrt", {rw.cast(rw.dim(queries, 3), wide)});
  return rw.cast(rw.op("Reciprocal", {root}), draft.dtype());
}

Value attention_weights(const Draft& draft, Value scores) {
  Rewriter& rw = draft.rw();
  const DType dtype = draft.dtype();
  const auto hidden = [&] { return rw.scalar(-std::numeric_limits<double>::infinity(), dtype); };
  const Value mask = draft.input(3);
  if (mask) {
    const DType of_mask = draft.node().input(3).dtype();
    require(of_mask != DType::unknown, "the type of its mask is not known");
    scores = of_mask == DType::boolean ? rw.where(mask, scores, hidden())
                                       : rw.add(scores, rw.cast(mask, dtype));
  }
  if (draft.get_int("is_causal", 0) != 0) {
    scores = rw.where(rw.less(rw.integer(0), diagonal_of(rw, scores)), hidden(), scores);
  }
  const auto precision = draft.get_int("softmax_precision", static_cast<std::int64_t>(dtype));
  const Value precise = rw.cast(scores, dtype_from_onnx(precision));
  const Value weights = rw.cast(rw.op("Softmax", {precise}, {{"axis", 3}}), dtype);
  if (!mask) return weights;
  // A query that the mask leaves no key gets zeros, as in PyTorch.
  const Value has_no_key = rw.equal(rw.reduce("ReduceMax", scores, {3}, true), hidden());
  return rw.where(has_no_key, rw.scalar(0, dtype), weights);
}

}  // namespace

void expand_attention(Draft& draft) {
  Rewriter& rw = draft.rw();
  const Node node = draft.node();
  require(!draft.input(4) && !draft.input(5) && !draft.input(6), "its cache needs the operator");
  require(!is_used(node.output(1)) && !is_used(node.output(2)) && !is_used(node.output(3)),
          "its further outputs need the operator");
  require(draft.get("softcap", 0.0F) == 0, "its softcap needs the operator");
  require(node.input(2).dtype() == draft.dtype(), "values of another type need the operator");
  if (node.schema() != nullptr && node.schema()->since_version >= 24) {
    attention_with_whole_mask(draft);
  }

  const Value queries = heads_of(draft, 0);
  const Value keys = shared_among(rw, heads_of(draft, 1), queries);
  const Value values = shared_among(rw, heads_of(draft, 2), queries);
  const Value scaled = rw.mul(queries, scale_of(draft, queries));
  const Value columns = rw.op("Transpose", {keys}, {{"perm", Ints{0, 1, 3, 2}}});
  const Value weights = attention_weights(draft, rw.op("MatMul", {scaled, columns}));
  Value result = rw.op("MatMul", {weights, values});
  if (is_packed(draft)) {
    result = pack(rw, swap_heads_and_tokens(rw, result));
  }
  draft.replace_with({result});
}

void expand_rotary_embedding(Draft& draft) {
  Rewriter& rw = draft.rw();
  const bool packed = is_packed(draft);
  const Value x =
      packed ? unpack(rw, draft.input(0), draft.get_int("num_heads", 0)) : draft.input(0);
  const auto table = [&](std::size_t position) {
    const Value all = draft.input(position);
    return rw.unsqueeze(draft.input(3) ? rw.op("Gather", {all, draft.input(3)}) : all,
                        {packed ? 2 : 1});
  };
  const Value cos = table(1);
  const Value sin = table(2);

  const auto partial = draft.get_int("rotary_embedding_dim", 0);
  const auto half = draft.node().input(1).dim(-1).value_or(0);
  require(half > 0 && half <= std::numeric_limits<std::int32_t>::max(),
          "the width of its tables is not known");
  require(partial == 0 || partial == 2 * half, "its tables do not fit rotary_embedding_dim");
  const auto part = [&](std::int64_t start, std::int64_t stop, std::int64_t step) {
    return rw.op("Slice", {x, rw.ints({start}), rw.ints({stop}), rw.ints({3}), rw.ints({step})});
  };
  const bool interleaved = draft.get_int("interleaved", 0) != 0;
  // To the very end, so that tables that are too narrow still fail.
  constexpr auto last = std::numeric_limits<std::int64_t>::max();
  const auto end = partial != 0 ? partial : last;
  const Value first = interleaved ? part(0, end, 2) : part(0, half, 1);
  const Value second = interleaved ? part(1, end, 2) : part(half, end, 1);
  const Value first_cos = rw.mul(first, cos);
  const Value real = rw.sub(first_cos, rw.mul(second, sin));
  const Value first_sin = rw.mul(first, sin);
  const Value imaginary = rw.add(first_sin, rw.mul(second, cos));

  Values parts{real, imaginary};
  if (interleaved) {
    const Value pairs = rw.concat({rw.unsqueeze(real, {4}), rw.unsqueeze(imaginary, {4})}, 4);
    parts = {rw.op("Reshape", {pairs, rw.ints({0, 0, 0, 2 * half})})};
  }
  if (partial != 0) parts.push_back(part(partial, last, 1));
  const Value result = parts.size() == 1 ? parts.front() : rw.concat(parts, 3);
  draft.replace_with({packed ? pack(rw, result) : result});
}

}  // namespace onnx_fix::passes::versions
