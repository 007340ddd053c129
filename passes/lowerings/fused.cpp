// The fused operators that ONNX Runtime's optimizer leaves in a model, taken apart again.

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "passes/lowerings/lowerings.h"
#include "passes/support/formulas.h"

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
    const Value value = s.input(position);
    if (s.integer(flag) == 0) return value;
    require(value.rank() >= 2, "the rank of a transposed operand is not known to be 2 or more");
    Ints order = formulas::counting(0, value.rank().value_or(2));
    std::swap(order.back(), order[order.size() - 2]);
    return s.b.op("Transpose", {value}, {{"perm", order}});
  };
  const Value left = operand(0, "transA");
  const Value product = s.b.op("MatMul", {left, operand(1, "transB")});
  const float alpha = s.get("alpha", 1.0F);
  return alpha == 1 ? product : s.b.mul(product, s.number(alpha));
}

Results bias_gelu(Site& s) { return s.call("Gelu", s.input(1) ? s.b.add(s.x, s.input(1)) : s.x); }

Results skip_layer_norm(Site& s) {
  for (const Value statistic : {s.node.output(1), s.node.output(2)})
    require(!statistic || !statistic.is_used(), "its statistics are read");
  Value sum = s.b.add(s.x, s.input(1));
  if (s.input(4)) sum = s.b.add(sum, s.input(4));
  Values inputs{sum, s.input(2)};
  if (s.input(3)) inputs.push_back(s.input(3));
  Values results{s.b.op("LayerNormalization", inputs, {{"epsilon", s.get("epsilon", 1e-12F)}})};
  if (s.node.output(3)) results.insert(results.end(), {Value{}, Value{}, sum});
  return results;
}

}  // namespace onnx_fix::passes::lowerings
