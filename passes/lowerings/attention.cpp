#include <cmath>
#include <cstddef>
#include <limits>

#include "passes/lowerings/lowerings.h"
#include "passes/support/formulas.h"

// The operators of opset 23 that transformers are exported with.

namespace onnx_fix::passes::lowerings {
namespace {

/// Whether the heads lie side by side in the last axis.
bool is_packed(const Site& s) {
  require(s.rank() == 3 || s.rank() == 4, "its input has neither 3 nor 4 dimensions");
  return s.rank() == 3;
}

Value unpack(Builder& b, Value packed, std::int64_t heads) {
  require(heads > 0, "its number of heads is not known");
  return b.op("Reshape", {packed, b.ints({0, 0, heads, -1})});
}

Value pack(Builder& b, Value value) { return b.op("Reshape", {value, b.ints({0, 0, -1})}); }

Value swap_heads_and_tokens(Builder& b, Value value) {
  return b.op("Transpose", {value}, {{"perm", Ints{0, 2, 1, 3}}});
}

/// An input of Attention as [batch, heads, tokens, size].
Value heads_of(const Site& s, std::size_t position) {
  if (!is_packed(s)) return s.input(position);
  const auto count = s.integer(position == 0 ? "q_num_heads" : "kv_num_heads", 0);
  return swap_heads_and_tokens(s.b, unpack(s.b, s.input(position), count));
}

/// Neighbouring query heads share a head of the keys and of the values.
Value shared_among(Builder& b, Value shared, Value queries) {
  if (shared.dim(1) && shared.dim(1) == queries.dim(1)) return shared;
  const Value count = b.squeeze(b.dim(queries, 1), {0});
  const Value heads = b.op("Range", {b.integer(0), count, b.integer(1)});
  const Value source = b.div(b.mul(heads, b.dim(shared, 1)), count);
  return b.op("Gather", {shared, source}, {{"axis", 1}});
}

Value scale_of(const Site& s, Value queries) {
  Builder& b = s.b;
  if (s.node.has_attr("scale")) return b.scalar(s.get("scale", 1.0F), s.dtype());
  if (const auto size = queries.dim(3)) {
    return b.scalar(1 / std::sqrt(static_cast<double>(*size)), s.dtype());
  }
  const DType wide = is_half(s.dtype()) ? DType::float32 : s.dtype();
  const Value root = b.op("Sqrt", {b.cast(b.dim(queries, 3), wide)});
  return b.cast(b.op("Reciprocal", {root}), s.dtype());
}

Value attention_weights(const Site& s, Value scores) {
  Builder& b = s.b;
  const DType dtype = s.dtype();
  const auto hidden = [&] { return b.scalar(-std::numeric_limits<double>::infinity(), dtype); };
  const Value mask = s.input(3);
  if (mask) {
    const DType of_mask = s.node.input(3).dtype();
    require(of_mask != DType::unknown, "the type of its mask is not known");
    scores = of_mask == DType::boolean ? b.where(mask, scores, hidden())
                                       : b.add(scores, b.cast(mask, dtype));
  }
  if (s.integer("is_causal", 0) != 0) {
    scores = b.where(b.less(b.integer(0), formulas::diagonal_of({b, scores})), hidden(), scores);
  }
  const auto precision = s.integer("softmax_precision", static_cast<std::int64_t>(dtype));
  const Value precise = b.cast(scores, dtype_from_onnx(precision));
  const Value weights = b.cast(b.op("Softmax", {precise}, {{"axis", 3}}), dtype);
  if (!mask) return weights;
  // A query that the mask leaves no key gets zeros, as in PyTorch.
  const Value has_no_key = b.equal(b.reduce("ReduceMax", scores, {3}, true), hidden());
  return b.where(has_no_key, b.scalar(0, dtype), weights);
}

}  // namespace

Results attention(Site& s) {
  Builder& b = s.b;
  const Node node = s.node;
  require(!s.input(4) && !s.input(5) && !s.input(6), "its cache needs the operator");
  require(s.integer("left_window_size", -1) < 0 && s.integer("right_window_size", -1) < 0,
          "its window needs the operator");
  require(s.get("softcap", 0.0F) == 0, "its softcap needs the operator");
  require(node.input(2).dtype() == s.dtype(), "values of another type need the operator");
  // From opset 24 a mask may be shorter than the keys.
  if (s.version() >= 24 && s.input(3)) {
    const auto masked = s.input(3).dim(-1);
    const auto keys = s.input(1).dim(-2);
    require(!masked || !keys || masked == keys, "its mask is shorter than its keys");
    if (!masked || !keys) s.assume("its mask is as long as its keys");
  }

  const Value queries = heads_of(s, 0);
  const Value keys = shared_among(b, heads_of(s, 1), queries);
  const Value values = shared_among(b, heads_of(s, 2), queries);
  const Value scaled = b.mul(queries, scale_of(s, queries));
  const Value columns = b.op("Transpose", {keys}, {{"perm", Ints{0, 1, 3, 2}}});
  const Value weights = attention_weights(s, b.op("MatMul", {scaled, columns}));
  Value result = b.op("MatMul", {weights, values});
  if (is_packed(s)) {
    result = pack(b, swap_heads_and_tokens(b, result));
  }
  return result;
}

Results rotary_embedding(Site& s) {
  Builder& b = s.b;
  const bool packed = is_packed(s);
  const Value x = packed ? unpack(b, s.input(0), s.integer("num_heads", 0)) : s.input(0);
  const auto table = [&](std::size_t position) {
    const Value all = s.input(position);
    return b.unsqueeze(s.input(3) ? b.op("Gather", {all, s.input(3)}) : all, {packed ? 2 : 1});
  };
  const Value cos = table(1);
  const Value sin = table(2);

  const auto partial = s.integer("rotary_embedding_dim", 0);
  const auto half = s.node.input(1).dim(-1).value_or(0);
  require(half > 0 && half <= std::numeric_limits<std::int32_t>::max(),
          "the width of its tables is not known");
  require(partial == 0 || partial == 2 * half, "its tables do not fit rotary_embedding_dim");
  const auto part = [&](std::int64_t start, std::int64_t stop, std::int64_t step) {
    return b.op("Slice", {x, b.ints({start}), b.ints({stop}), b.ints({3}), b.ints({step})});
  };
  const bool interleaved = s.integer("interleaved", 0) != 0;
  // To the very end, so that tables that are too narrow still fail.
  constexpr auto last = std::numeric_limits<std::int64_t>::max();
  const auto end = partial != 0 ? partial : last;
  const Value first = interleaved ? part(0, end, 2) : part(0, half, 1);
  const Value second = interleaved ? part(1, end, 2) : part(half, end, 1);
  const Value first_cos = b.mul(first, cos);
  const Value real = b.sub(first_cos, b.mul(second, sin));
  const Value first_sin = b.mul(first, sin);
  const Value imaginary = b.add(first_sin, b.mul(second, cos));

  Values parts{real, imaginary};
  if (interleaved) {
    const Value pairs = b.concat({b.unsqueeze(real, {4}), b.unsqueeze(imaginary, {4})}, 4);
    parts = {b.op("Reshape", {pairs, b.ints({0, 0, 0, 2 * half})})};
  }
  if (partial != 0) parts.push_back(part(partial, last, 1));
  const Value result = parts.size() == 1 ? parts.front() : b.concat(parts, 3);
  return packed ? pack(b, result) : result;
}

}  // namespace onnx_fix::passes::lowerings
