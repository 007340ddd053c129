#include "passes/targets/formulas.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <variant>

namespace onnx_fix::passes {
namespace formulas {
namespace {

/// A node, and short spellings for formulas in its first input.
struct Context {
  Node node;
  Builder& b;
  Value x;

  [[nodiscard]] Value number(double n) const { return b.scalar(n, x.dtype()); }
  [[nodiscard]] Value call(std::string_view op, Value v) const { return b.op(op, {v}); }
  [[nodiscard]] float attribute(std::string_view name) const {
    if (const auto given = node.float_attr(name)) return *given;
    return std::get<float>(node.schema()->attribute(name)->default_value.value());
  }
  [[nodiscard]] Value times(std::string_view name, Value v) const {
    const float factor = attribute(name);
    return factor == 1 ? v : b.mul(v, number(factor));
  }
  /// `below` where x is negative, and x elsewhere, NaN included.
  [[nodiscard]] Value if_negative(Value below) const {
    return b.where(b.less(x, number(0)), below, x);
  }
  /// exp(v) - 1, without the cancellation near 0, for v <= 0.
  [[nodiscard]] Value expm1(Value v) const {
    return b.mul(call("Tanh", b.mul(v, number(0.5))), b.add(call("Exp", v), number(1)));
  }
  /// log(1 + v), without the cancellation near 0, for 0 <= v <= 1.
  [[nodiscard]] Value log1p(Value v) const {
    const Value sum = b.add(number(1), v);
    const Value rounded_off = b.sub(v, b.sub(sum, number(1)));
    return b.add(call("Log", sum), b.div(rounded_off, sum));
  }
  [[nodiscard]] Value clamp_to_unit(Value v) const {
    const Value above_zero = b.where(b.less(v, number(0)), number(0), v);
    return b.where(b.less(number(1), v), number(1), above_zero);
  }
};

Value relu(const Context& c) { return c.if_negative(c.number(0)); }
Value leaky_relu(const Context& c) { return c.if_negative(c.times("alpha", c.x)); }
Value prelu(const Context& c) { return c.if_negative(c.b.mul(c.x, c.node.input(1))); }
Value elu(const Context& c) { return c.if_negative(c.times("alpha", c.expm1(c.x))); }
Value selu(const Context& c) { return c.times("gamma", elu(c)); }

Value thresholded_relu(const Context& c) {
  return c.b.where(c.b.less(c.number(c.attribute("alpha")), c.x), c.x, c.number(0));
}

Value hard_sigmoid(const Context& c) {
  return c.clamp_to_unit(c.b.add(c.times("alpha", c.x), c.number(c.attribute("beta"))));
}

Value hard_swish(const Context& c) {
  return c.b.mul(c.x, c.clamp_to_unit(c.b.add(c.b.div(c.x, c.number(6)), c.number(0.5))));
}

Value softplus(const Context& c) {
  return c.b.add(relu(c), c.log1p(c.call("Exp", c.call("Neg", c.call("Abs", c.x)))));
}

Value mish(const Context& c) { return c.b.mul(c.x, c.call("Tanh", softplus(c))); }

Value softsign(const Context& c) { return c.b.div(c.x, c.b.add(c.number(1), c.call("Abs", c.x))); }

Value swish(const Context& c) { return c.b.mul(c.x, c.call("Sigmoid", c.times("alpha", c.x))); }

/// 1 - 2 sin²(x/2). Halving is exact, where adding π/2 would lose the digits of a large x.
Value cosine(const Context& c) {
  const Value sine = c.call("Sin", c.b.mul(c.x, c.number(0.5)));
  return c.b.sub(c.number(1), c.b.mul(c.number(2), c.b.mul(sine, sine)));
}

Value cosh(const Context& c) {
  const Value root = c.call("Exp", c.b.mul(c.call("Abs", c.x), c.number(0.5)));
  const Value half = c.b.mul(c.b.mul(root, c.number(0.5)), root);  // overflows only with cosh
  return c.b.add(half, c.b.div(c.number(0.25), half));
}

Value sinh(const Context& c) { return c.b.mul(c.call("Tanh", c.x), cosh(c)); }

Value mean(const Context& c) {
  const Values inputs = c.node.inputs();
  return c.b.div(c.b.op("Sum", inputs), c.number(static_cast<double>(inputs.size())));
}

Value non_zero(const Context& c) { return c.call("NonZero", c.b.cast(c.x, DType::boolean)); }

/// The runtime has kernels for a few combinations of the three types, and all-int64 is one.
Value one_hot(const Context& c) {
  auto& b = c.b;
  const Value indices = b.cast(c.x, DType::int64);
  const Value depth = b.cast(c.node.input(1), DType::int64);
  return b.op("Gather", {c.node.input(2), b.copy(c.node, {indices, depth, b.ints({0, 1})})});
}

/// The axes after batch and channel. Empty if there are none, or the rank is not known.
Ints spatial_axes(Value x) {
  Ints axes(static_cast<std::size_t>(std::max<std::int64_t>(x.rank().value_or(0) - 2, 0)));
  std::iota(axes.begin(), axes.end(), 2);
  return axes;
}

Value global_pool(const Context& c) {
  const Ints axes = spatial_axes(c.x);
  if (axes.empty()) return {};
  return c.b.reduce(c.node.is("GlobalMaxPool") ? "ReduceMax" : "ReduceMean", c.x, axes, true);
}

Value instance_normalization(const Context& c) {
  const Ints axes = spatial_axes(c.x);
  if (axes.empty()) return {};
  auto& b = c.b;
  const Value centred = b.sub(c.x, b.reduce("ReduceMean", c.x, axes, true));
  const Value variance = b.reduce("ReduceMean", b.mul(centred, centred), axes, true);
  const Value deviation = c.call("Sqrt", b.add(variance, c.number(c.attribute("epsilon"))));
  Ints per_channel(axes.size() + 1, 1);
  per_channel.front() = -1;
  const Value scale = b.reshape(c.node.input(1), b.ints(per_channel));
  const Value bias = b.reshape(c.node.input(2), b.ints(per_channel));
  return b.add(b.mul(centred, b.div(scale, deviation)), bias);
}

Value gemm(const Context& c) {
  const auto is_whole = [&](std::string_view name) {
    return std::trunc(c.attribute(name)) == c.attribute(name);
  };
  if (!is_whole("alpha") || !is_whole("beta")) return {};
  const auto operand = [&](std::size_t position, std::string_view flag) {
    const Value matrix = c.node.input(position);
    return c.node.int_attr(flag).value_or(0) != 0 ? c.call("Transpose", matrix) : matrix;
  };
  const Value a = operand(0, "transA");
  const Value product = c.times("alpha", c.b.op("MatMul", {a, operand(1, "transB")}));
  const Value bias = c.node.input(2);
  return bias ? c.b.add(product, c.times("beta", bias)) : product;
}

/// DepthToSpace and SpaceToDepth, as the specification defines them.
Value move_blocks(const Context& c) {
  auto& b = c.b;
  const Value block = b.ints({c.node.int_attr("blocksize").value_or(1)});
  const Value area = b.mul(block, block);
  const Value n = b.dim(c.x, 0);
  const Value channels = b.dim(c.x, 1);
  const Value h = b.dim(c.x, 2);
  const Value w = b.dim(c.x, 3);
  const auto shuffle = [&](const Values& split, const Ints& order, const Values& merged) {
    const Value blocks = b.op("Transpose", {b.reshape(c.x, b.concat(split))}, {{"perm", order}});
    return b.reshape(blocks, b.concat(merged));
  };
  if (c.node.is("SpaceToDepth")) {
    const Value rows = b.div(h, block);
    const Value columns = b.div(w, block);
    return shuffle({n, channels, rows, block, columns, block}, {0, 3, 5, 1, 2, 4},
                   {n, b.mul(channels, area), rows, columns});
  }
  const Value depth = b.div(channels, area);
  const Values merged{n, depth, b.mul(h, block), b.mul(w, block)};
  if (c.node.string_attr("mode") == "CRD") {
    return shuffle({n, depth, block, block, h, w}, {0, 1, 4, 2, 5, 3}, merged);
  }
  return shuffle({n, block, block, depth, h, w}, {0, 3, 4, 1, 5, 2}, merged);
}

struct Formula {
  std::string_view op;
  Value (*build)(const Context&);
};

constexpr auto table = std::to_array<Formula>({
    {"Cos", cosine},
    {"Cosh", cosh},
    {"DepthToSpace", move_blocks},
    {"Elu", elu},
    {"Gemm", gemm},
    {"GlobalAveragePool", global_pool},
    {"GlobalMaxPool", global_pool},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", hard_swish},
    {"InstanceNormalization", instance_normalization},
    {"LeakyRelu", leaky_relu},
    {"Mean", mean},
    {"Mish", mish},
    {"NonZero", non_zero},
    {"OneHot", one_hot},
    {"PRelu", prelu},
    {"Relu", relu},
    {"Selu", selu},
    {"Sinh", sinh},
    {"Softplus", softplus},
    {"Softsign", softsign},
    {"SpaceToDepth", move_blocks},
    {"Swish", swish},
    {"ThresholdedRelu", thresholded_relu},
});

}  // namespace
}  // namespace formulas

std::vector<std::string_view> operators_with_formulas() {
  std::vector<std::string_view> ops(formulas::table.size());
  std::ranges::transform(formulas::table, ops.begin(), &formulas::Formula::op);
  return ops;
}

Value build_formula(Node node, Builder& builder) {
  const auto* formula = std::ranges::find(formulas::table, node.op(), &formulas::Formula::op);
  if (formula == formulas::table.end() || builder.opset() < 9) return {};  // Where came with 9
  return formula->build({node, builder, node.input(0)});
}

}  // namespace onnx_fix::passes
