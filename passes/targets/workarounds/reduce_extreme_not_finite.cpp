// Some runtimes start ReduceMax from the lowest finite number, and skip NaN.
//   ReduceMax(x)  ->  Where(any NaN, NaN, Where(all -inf, -inf, Where(any inf, inf, ReduceMax(x))))

#include "passes/rule.h"

namespace onnx_fix::passes::reduce_extreme_not_finite {
namespace {

/// As after masked_fill(mask, -inf).
bool is_filled_with_infinity(Value value) {
  const Node fill = value.producer();
  return fill.is("Where") && (std::isinf(fill.input(1).uniform().value_or(0)) ||
                              std::isinf(fill.input(2).uniform().value_or(0)));
}

Outcome repair(Node node, Rewriter& rw) {
  const Value x = node.input(0);
  const auto axes = node.axes();
  if (!is_float(x.dtype()) || node.fault() != nullptr) return no_match("its input is no float");
  if (!axes || (axes->empty() && node.int_attr("noop_with_empty_axes") == 1))
    return no_match("its axes are not known, or it has none");
  if (node.role() == Role::helper) return no_match("it is a part of another repair");

  const auto fault = fmt::format("{} skips NaN here, and may give a finite number for an infinity",
                                 rw.profile().title);
  const auto names_rule = [&](const std::string& glob) { return glob_matches(glob, rw.rule()); };
  if (!is_filled_with_infinity(x) &&
      std::ranges::none_of(rw.settings().extend_select, names_rule) &&
      std::ranges::count(rw.settings().select, rw.rule()) == 0) {
    return cannot_fix("{}", fault)
        .hint(fmt::format("if those can occur, repair it with --extend-select {}", rw.rule()));
  }

  const auto any = [&](Expr condition) {
    return condition.to(DType::float32).reduce("ReduceSum", *axes, node.int_attr("keepdims") != 0) >
           0;
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double best = node.is("ReduceMax") ? infinity : -infinity;
  const Expr data(rw, x);
  const Expr winner = data.number(best);
  const Expr loser = data.number(-best);
  Expr result = Where(any(Equal(data, winner)), winner, rw.copy(node, {}));
  result = Where(any(Not(Equal(data, loser))), result, loser);
  rw.replace(node.output(), Where(any(IsNaN(data)), std::nan(""), result));
  return fixed("{}", fault);
}

}  // namespace

Rule rule() {
  return {.name = "reduce-extreme-not-finite",
          .summary = "The target's ReduceMax and ReduceMin lose NaN and infinities",
          .severity = Severity::note,
          .evidence = Evidence::runtime,
          // ONNX Runtime too skips some NaN.
          .changes_results = true,
          .opt_in = true,
          .is_workaround = true,
          .ops = {"ReduceMax", "ReduceMin"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::reduce_extreme_not_finite
