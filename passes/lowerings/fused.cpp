// The fused operators that ONNX Runtime's optimizer leaves in a model, taken apart again.

#include <array>

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {

Results fused_gemm(Site& s) {
  const Value product = s.b.op("Gemm", s.inputs(),
                               {{"alpha", s.get("alpha", 1.0F)},
                                {"beta", s.get("beta", 1.0F)},
                                {"transA", s.integer("transA")},
                                {"transB", s.integer("transB")}});
  constexpr std::array known{"Elu",     "HardSigmoid", "LeakyRelu", "Relu", "Selu",
                             "Sigmoid", "Softplus",    "Softsign",  "Tanh", "ThresholdedRelu"};
  const std::string activation = s.text("activation");
  require(std::ranges::count(known, activation) > 0, "ONNX does not have its activation");
  Attrs parameters;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (s.node.has_attr("activation_" + name))
      parameters.emplace_back(name, s.real("activation_" + name));
  }
  return s.b.op(activation, {product}, parameters);
}

Results fused_matmul(Site& s) {
  require(s.integer("transBatchA") == 0 && s.integer("transBatchB") == 0,
          "it moves its batch axes");
  const auto operand = [&](std::size_t position, std::string_view flag) {
    const Expr value = s.input(position);
    if (s.integer(flag) == 0) return value;
    require(value->rank() >= 2, "the rank of a transposed operand is not known to be 2 or more");
    Ints order = counting(0, value->rank().value_or(2));
    std::swap(order.back(), order[order.size() - 2]);
    return Transpose(value, order);
  };
  const Expr left = operand(0, "transA");
  const Expr product = MatMul(left, operand(1, "transB"));
  const float alpha = s.get("alpha", 1.0F);
  return alpha == 1 ? product : product * alpha;
}

Results bias_gelu(Site& s) { return Op("Gelu", {s.input(1) ? s.x + s.input(1) : s.x}); }

Results skip_layer_norm(Site& s) {
  for (const Value statistic : {s.node.output(1), s.node.output(2)})
    require(!statistic || !statistic.is_used(), "its statistics are read");
  const Expr sum = s.input(4) ? s.x + s.input(1) + s.input(4) : s.x + s.input(1);
  Values results{Op("LayerNormalization", {sum, s.input(2), s.input(3)},
                    {{"epsilon", s.get("epsilon", 1e-12F)}})};
  if (s.node.output(3)) results.insert(results.end(), {Value{}, Value{}, sum});
  return results;
}

}  // namespace onnx_fix::passes::lowerings
