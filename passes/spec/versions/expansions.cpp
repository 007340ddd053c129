#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "passes/spec/versions/steps.h"

// Each of these builds at any opset from 11 up to the one that brought the operator in.

namespace onnx_fix::passes::versions {
namespace {

void expand_or_equal(Draft& draft) {
  Rewriter& rw = draft.rw();
  // Not(Less) would be true for NaN.
  const Value strict = rw.op(draft.node().is("LessOrEqual") ? "Less" : "Greater", draft.inputs());
  draft.replace_with({rw.op("Or", {strict, rw.equal(draft.input(0), draft.input(1))})});
}

void expand_celu(Draft& draft) {
  Rewriter& rw = draft.rw();
  const Value alpha = rw.scalar(draft.get("alpha", 1.0F), draft.dtype());
  draft.replace_with({rw.mul(alpha, rw.op("Elu", {rw.div(draft.input(0), alpha)}))});
}

void expand_hard_swish(Draft& draft) {
  Rewriter& rw = draft.rw();
  const Value gate = rw.op("HardSigmoid", {draft.input(0)}, {{"alpha", 1.0F / 6}, {"beta", 0.5F}});
  draft.replace_with({rw.mul(draft.input(0), gate)});
}

void expand_mish(Draft& draft) {
  Rewriter& rw = draft.rw();
  draft.replace_with(
      {rw.mul(draft.input(0), rw.op("Tanh", {rw.op("Softplus", {draft.input(0)})}))});
}

void expand_swish(Draft& draft) {
  Rewriter& rw = draft.rw();
  const Value x = draft.input(0);
  const float alpha = draft.get("alpha", 1.0F);
  const Value scaled = alpha == 1 ? x : rw.mul(x, rw.scalar(alpha, draft.dtype()));
  draft.replace_with({rw.mul(x, rw.op("Sigmoid", {scaled}))});
}

void expand_gelu(Draft& draft) {
  Rewriter& rw = draft.rw();
  const auto number = [&](double n) { return rw.scalar(n, draft.dtype()); };
  const Value x = draft.input(0);
  Value curve;
  if (draft.get_string("approximate", "none") == "tanh") {
    const Value square = rw.mul(x, x);
    const Value cubic = rw.mul(rw.mul(square, number(0.044715)), x);
    const Value inner = rw.add(x, cubic);
    curve = rw.op("Tanh", {rw.mul(inner, number(std::sqrt(2 / std::numbers::pi)))});
  } else {
    curve = rw.op("Erf", {rw.div(x, number(std::numbers::sqrt2))});
  }
  const Value gate = rw.add(curve, number(1));
  draft.replace_with({rw.mul(rw.mul(x, number(0.5)), gate)});
}

void expand_cast_like(Draft& draft) {
  const DType like = draft.node().input(1).dtype();
  require(like != DType::unknown, "the type that it casts to is not known");
  draft.replace_with({draft.rw().op("Cast", {draft.input(0)}, {{"to", static_cast<int>(like)}})});
}

void expand_trilu(Draft& draft) {
  Rewriter& rw = draft.rw();
  const Value x = draft.input(0);
  require(draft.dtype() != DType::string, "strings need opset 14");
  const Value diagonal = diagonal_of(rw, x);
  const Value k = draft.input(1) ? draft.input(1) : rw.integer(0);
  const Value outside =
      draft.get_int("upper", 1) != 0 ? rw.less(diagonal, k) : rw.less(k, diagonal);
  // ONNX Runtime has a Trilu for bool, and no Where.
  draft.replace_with({draft.dtype() == DType::boolean
                          ? rw.op("And", {rw.op("Not", {outside}), x})
                          : rw.where(outside, rw.scalar(0, draft.dtype()), x)});
}

/// The type in which the statistics are taken. ONNX Runtime does not narrow float64 for them.
DType stash_type_of(const Draft& draft) {
  const DType stash = dtype_from_onnx(draft.get_int("stash_type", 1));
  require(is_float(stash), "its stash_type is no floating-point type");
  return draft.dtype() == DType::float64 ? DType::float64 : stash;
}

Ints normalised_axes(const Draft& draft) {
  constexpr std::int64_t most_axes = 64;
  const auto axis = draft.get_int("axis", -1);
  const auto first = axis < 0 ? axis : axis - draft.rank();
  require(first < 0 && first >= -most_axes, "its axis is out of range");
  Ints axes(static_cast<std::size_t>(-first));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

/// The square root of the mean square and epsilon.
Value root_mean_square(const Draft& draft, Value x, const Ints& axes) {
  Rewriter& rw = draft.rw();
  const Value square = rw.op("Pow", {x, rw.scalar(2, x.dtype())});
  const Value mean = rw.reduce("ReduceMean", square, axes, true);
  return rw.op("Sqrt", {rw.add(mean, rw.scalar(draft.get("epsilon", 1e-5F), x.dtype()))});
}

void expand_layer_norm(Draft& draft) {
  Rewriter& rw = draft.rw();
  const Node node = draft.node();
  const Ints axes = normalised_axes(draft);
  const Value x = rw.cast(draft.input(0), stash_type_of(draft));
  const Value mean = rw.reduce("ReduceMean", x, axes, true);
  const Value centred = rw.sub(x, mean);
  const Value deviation = root_mean_square(draft, centred, axes);
  Value y = rw.mul(rw.cast(rw.div(centred, deviation), draft.dtype()), draft.input(1));
  if (draft.input(2)) y = rw.add(y, draft.input(2));

  const DType stash = dtype_from_onnx(draft.get_int("stash_type", 1));
  Values results{y, {}, {}};
  if (is_used(node.output(1))) results[1] = rw.cast(mean, stash);
  if (is_used(node.output(2))) results[2] = rw.cast(rw.op("Reciprocal", {deviation}), stash);
  draft.replace_with(results);
}

void expand_rms_norm(Draft& draft) {
  Rewriter& rw = draft.rw();
  require(draft.node().input(1).dtype() == draft.dtype(), "a scale of another type needs opset 23");
  const Value x = rw.cast(draft.input(0), stash_type_of(draft));
  const Value normal = rw.div(x, root_mean_square(draft, x, normalised_axes(draft)));
  draft.replace_with({rw.mul(rw.cast(normal, draft.dtype()), draft.input(1))});
}

void expand_group_norm(Draft& draft) {
  const Schema* schema = draft.node().schema();
  require(schema != nullptr && !schema->deprecated, "its definition in opset 18 is withdrawn");
  Rewriter& rw = draft.rw();
  // A 0 copies the size of the batch.
  const Value groups = rw.ints({0, draft.get_int("num_groups", 0), -1});
  const Value x = rw.op("Reshape", {rw.cast(draft.input(0), stash_type_of(draft)), groups});
  const Value centred = rw.sub(x, rw.reduce("ReduceMean", x, {2}, true));
  const Value normal = rw.div(centred, root_mean_square(draft, centred, {2}));

  // As [batch, channels, rest], so that the rank need not be known.
  const Value channels = rw.concat({rw.ints({0}), rw.dim(draft.input(0), 1), rw.ints({-1})});
  const Value y = rw.cast(rw.op("Reshape", {normal, channels}), draft.dtype());
  const Value scaled = rw.mul(y, rw.unsqueeze(draft.input(1), {1}));
  const Value shifted = rw.add(scaled, rw.unsqueeze(draft.input(2), {1}));
  draft.replace_with({rw.reshape(shifted, rw.shape(draft.input(0)))});
}

constexpr auto expansion_table = std::to_array<std::pair<std::string_view, StepFunction>>({
    {"Attention", expand_attention},
    {"CastLike", expand_cast_like},
    {"Celu", expand_celu},
    {"Gelu", expand_gelu},
    {"GreaterOrEqual", expand_or_equal},
    {"GroupNormalization", expand_group_norm},
    {"HardSwish", expand_hard_swish},
    {"LayerNormalization", expand_layer_norm},
    {"LessOrEqual", expand_or_equal},
    {"Mish", expand_mish},
    {"RMSNormalization", expand_rms_norm},
    {"RotaryEmbedding", expand_rotary_embedding},
    {"Swish", expand_swish},
    {"Trilu", expand_trilu},
});

}  // namespace

Value diagonal_of(Builder& builder, Value matrices) {
  const auto positions = [&](std::int64_t axis) {
    const Value size = builder.squeeze(builder.dim(matrices, axis), {0});
    return builder.op("Range", {builder.integer(0), size, builder.integer(1)});
  };
  const Value rows = builder.unsqueeze(positions(-2), {1});
  return builder.sub(positions(-1), rows);
}

StepFunction find_expansion(std::string_view op) {
  for (const auto& [name, expand] : expansion_table) {
    if (name == op) return expand;
  }
  return nullptr;
}

}  // namespace onnx_fix::passes::versions
