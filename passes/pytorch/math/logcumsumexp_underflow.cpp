// logcumsumexp is shifted by the maximum of the row, so elements before a much larger one are -inf.
//   Log(CumSum(Exp(x - max))) + max  ->  the same if x has a small range, or else a logaddexp scan

#include "passes/rule.h"

namespace onnx_fix::passes::logcumsumexp_underflow {
namespace {

using namespace pattern;

/// An inclusive scan in log2(n) rounds: each adds to every element the one `step` places before it.
Value scan(Rewriter& rw, Value x, std::int64_t axis) {
  const Value length = rw.dim(x, axis);
  const auto is_inside = [&](Value step) { return rw.squeeze(rw.less(step, length), {0}); };
  const Value start = rw.ints({0});
  const Value one = rw.ints({1});
  return rw
      .loop(is_inside(one), {x, one},
            [&](const Values& carried) {
              const Value sums = carried[0];
              const Value step = carried[1];
              const Value done = rw.slice(sums, start, step, {axis});
              const Value earlier = rw.slice(sums, start, rw.sub(length, step), {axis});
              const Value later = rw.slice(sums, step, length, {axis});
              const Value next = rw.add(step, step);
              return Values{is_inside(next),
                            rw.concat({done, calls::log_add_exp(rw, earlier, later)}, axis), next};
            })
      .front();
}

Outcome repair(Node add, Rewriter& rw) {
  const auto call = torch::recorded_call(add, "aten.logcumsumexp");
  const auto axis = call ? call->arg(1, "dim").integer() : std::nullopt;
  if (!axis) return no_match("not a logcumsumexp call");
  Value x;
  // A float16 converter puts Casts around CumSum.
  const auto sums = maybe("Cast", CumSum(maybe("Cast", Exp(Sub(bind(x))))));
  if (!match(add, Add(Log(sums), ReduceMax())))
    return no_match("not shifted by the maximum of the whole row");
  if (x.dim(*axis).value_or(2) < 2) return no_match("the axis has at most one element");
  if (!is_float(x.dtype()))
    return cannot_fix("logcumsumexp underflows, and the input's type is not known");

  // The exported form is fast, and right while exp(x - max) stays a normal number.
  const double safe_spread = x.dtype() == DType::float16 ? 9 : 80;
  const Value wide = formulas::widened(rw, x);
  const Value highest = rw.reduce("ReduceMax", wide, {}, false);
  const Value spread = rw.sub(highest, rw.reduce("ReduceMin", wide, {}, false));
  const Values result = rw.branch(
      rw.less(spread, rw.scalar(safe_spread, wide.dtype())),
      [&] { return Values{rw.copy(add, {})}; },
      [&] { return Values{rw.cast(scan(rw, wide, *axis), x.dtype())}; });
  rw.replace(add.output(), result.front());
  return fixed("elements that precede a much larger one came out as -inf");
}

}  // namespace

Rule rule() {
  return {
      .name = "logcumsumexp-underflow",
      .summary = "logcumsumexp subtracts the maximum of the whole row, so early elements underflow",
      .evidence = Evidence::recorded_call,
      .changes_results = true,
      .ops = {"Add"},
      .on_node = repair};
}

}  // namespace onnx_fix::passes::logcumsumexp_underflow
