// A float to an integer power is exported in the exponent's type, so 1.5 ** n is 1 ** n.
//   Pow(Cast<int>(base), n)  ->  Pow(base, Cast<float32>(n)), with float32 carried to its consumers

#include "passes/rule.h"

namespace onnx_fix::passes::pow_base_truncated {
namespace {

Outcome repair(Node power, Rewriter& rw) {
  if (torch::call_head(power).target != "aten.pow.Scalar")
    return no_match("not a power of a number");
  const auto call = torch::recorded_call(power);
  const auto base = call && !call->arg(0).integer() ? call->arg(0).number() : std::nullopt;
  if (!base) return no_match("the base is not a float constant");
  const DType used = power.input(0).dtype();
  if (!is_integer(used) && used != DType::boolean) return no_match("the base is still a float");

  const Value exponent = rw.cast(power.input(1), DType::float32);
  const Value result = rw.op("Pow", {rw.scalar(*base, DType::float32), exponent});
  if (const Node obstacle = retype(rw, power.output(), result)) {
    return cannot_fix(
               "the base {} was truncated to {}, and float32 cannot be carried through {} \"{}\"",
               *base, used, obstacle.op(), display_name(obstacle))
        .hint("export with onnxscript 0.7.2 or later, or convert the exponent to a float first");
  }
  return fixed("the base {} was truncated to {}", call->arg(0).text, used);
}

}  // namespace

Rule rule() {
  return {.name = "pow-base-truncated",
          .summary = "A float to the power of an integer tensor is computed in integers",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Pow"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::pow_base_truncated
