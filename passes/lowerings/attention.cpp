
#include "passes/lowerings/lowerings.h"

// The operators of opset 23 that transformers are exported with.

namespace onnx_fix::passes::lowerings {
namespace {

/// Whether the heads lie side by side in the last axis.
bool is_packed(const Site& s) {
  require(s.rank() == 3 || s.rank() == 4, "its input has neither 3 nor 4 dimensions");
  return s.rank() == 3;
}

Expr unpack(Site& s, Expr packed, std::int64_t heads) {
  require(heads > 0, "its number of heads is not known");
  return reshaped(s, packed, 2, {s.ints({heads}), packed.size(2) / heads});
}

Expr pack(Site& s, Expr heads) { return reshaped(s, heads, 2, {size_of_axes(heads, {2, 3})}); }
Expr swap_heads_and_tokens(Expr value) { return Transpose(value, {0, 2, 1, 3}); }

/// An input of Attention as [batch, heads, tokens, size].
Expr heads_of(Site& s, std::size_t position) {
  if (!is_packed(s)) return s.input(position);
  const auto count = s.integer(position == 0 ? "q_num_heads" : "kv_num_heads", 0);
  return swap_heads_and_tokens(unpack(s, s.input(position), count));
}

/// Neighbouring query heads share a head of the keys and of the values.
Expr shared_among(Expr shared, Expr queries) {
  if (shared->dim(1) && shared->dim(1) == queries->dim(1)) return shared;
  const Expr count = queries.size(1).squeeze({0});
  return Gather(shared, Op("Range", {0, count, 1}) * shared.size(1) / count, 1);
}

Expr scale_of(const Site& s, Expr queries) {
  if (s.node.has_attr("scale")) return s.number(s.get("scale", 1.0F));
  if (const auto size = queries->dim(3)) return s.number(1 / std::sqrt(static_cast<double>(*size)));
  return Reciprocal(Sqrt(queries.size(3).to(s.wide()->dtype()))).to(s.dtype());
}

Expr attention_weights(const Site& s, Expr scores) {
  if (const float cap = s.get("softcap", 0.0F); cap != 0) scores = Tanh(scores / cap) * cap;
  const Expr mask = s.input(3);
  if (mask) {
    const DType of_mask = s.node.input(3).dtype();
    require(of_mask != DType::unknown, "the type of its mask is not known");
    scores =
        of_mask == DType::boolean ? Where(mask, scores, -infinity) : scores + mask.to(s.dtype());
  }
  if (s.integer("is_causal", 0) != 0) {
    const Value past = s.input(4) ? folded(s.b, s.input(4).size(2)) : s.b.integer(0);
    scores = Where(formulas::diagonal_of(scores) > past, -infinity, scores);
  }
  const auto precision = s.integer("softmax_precision", static_cast<std::int64_t>(s.dtype()));
  const Expr weights =
      Op("Softmax", {scores.to(dtype_from_onnx(precision))}, {{"axis", 3}}).to(s.dtype());
  // A query that the mask leaves no key gets zeros, as in PyTorch.
  return mask ? Where(Equal(scores.reduce("ReduceMax", {3}, true), -infinity), 0, weights)
              : weights;
}

}  // namespace

Results attention(Site& s) {
  require(!s.input(6), "the lengths of its cache need the operator");
  require(s.integer("left_window_size", -1) < 0 && s.integer("right_window_size", -1) < 0,
          "its window needs the operator");
  require(s.node.input(2).dtype() == s.dtype(), "values of another type need the operator");
  const auto after_past = [&](std::size_t position) {
    const Expr past = s.input(position + 3);
    return past ? Expr(s.b, s.b.concat({past, heads_of(s, position)}, 2)) : heads_of(s, position);
  };
  const Expr all_keys = after_past(1);
  const Expr all_values = after_past(2);
  // From opset 24 a mask may be shorter than the keys.
  if (s.version() >= 24 && s.input(3)) {
    const auto masked = s.input(3)->dim(-1);
    const auto keys = all_keys->dim(-2);
    require(!masked || !keys || masked == keys, "its mask is shorter than its keys");
    if (!masked || !keys) s.assume("its mask is as long as its keys");
  }

  const Expr queries = heads_of(s, 0);
  const Expr keys = shared_among(all_keys, queries);
  const Expr values = shared_among(all_values, queries);
  const Expr scores = MatMul(queries * scale_of(s, queries), Transpose(keys, {0, 1, 3, 2}));
  const Expr result = MatMul(attention_weights(s, scores), values);
  const Expr output = is_packed(s) ? pack(s, swap_heads_and_tokens(result)) : result;
  return s.node.outputs().size() > 2 ? Values{output, all_keys, all_values} : Values{output};
}

Results rotary_embedding(Site& s) {
  const bool packed = is_packed(s);
  const Expr x = packed ? unpack(s, s.x, s.integer("num_heads", 0)) : s.x;
  const auto table = [&](Expr all) {
    return (s.input(3) ? Op("Gather", {all, s.input(3)}) : all).unsqueeze({packed ? 2 : 1});
  };
  const Expr cos = table(s.input(1));
  const Expr sin = table(s.input(2));

  const auto partial = s.integer("rotary_embedding_dim", 0);
  const auto half = s.node.input(1).dim(-1).value_or(0);
  require(half > 0 && half <= std::numeric_limits<std::int32_t>::max(),
          "the width of its tables is not known");
  require(partial == 0 || partial == 2 * half, "its tables do not fit rotary_embedding_dim");
  const auto part = [&](std::int64_t start, std::int64_t stop, std::int64_t step) {
    return Op("Slice", {x, Ints{start}, Ints{stop}, Ints{3}, Ints{step}});
  };
  const bool interleaved = s.integer("interleaved", 0) != 0;
  // To the very end, so that tables that are too narrow still fail.
  const auto end = partial != 0 ? partial : to_the_end;
  const Expr first = interleaved ? part(0, end, 2) : part(0, half, 1);
  const Expr second = interleaved ? part(1, end, 2) : part(half, end, 1);
  const Expr real = first * cos - second * sin;
  const Expr imaginary = first * sin + second * cos;

  Values parts{real, imaginary};
  if (interleaved) {
    const Expr pairs = Op("Concat", {real.unsqueeze({4}), imaginary.unsqueeze({4})}, {{"axis", 4}});
    parts = {reshaped(s, pairs, 3, {s.ints({2 * half})})};
  }
  if (partial != 0) parts.push_back(part(partial, to_the_end, 1));
  const Expr result(s.b, s.b.concat(parts, 3));
  return packed ? pack(s, result) : result;
}

}  // namespace onnx_fix::passes::lowerings
