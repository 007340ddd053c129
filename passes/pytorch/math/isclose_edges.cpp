// Old exports of isclose fail on infinities and ignore equal_nan. In any export the optimizer
// treats the default atol of 1e-8 as 0, and drops it.
//   |a - b| <= rtol * |b|  ->  a == b, or |a - b| is finite and <= atol + rtol * |b|

#include "passes/rule.h"

namespace onnx_fix::passes::isclose_edges {
namespace {

Expr is_close(Expr a, Expr b, double rtol, double atol, bool equal_nan) {
  const Expr error = Abs(a - b);
  const Expr within = Op("LessOrEqual", {error, Abs(b) * rtol + atol});
  const Expr close = Or(Equal(a, b), And(within, error < std::numeric_limits<double>::infinity()));
  return equal_nan ? Or(close, And(IsNaN(a), IsNaN(b))) : close;
}

using namespace pattern;

Outcome repair(Node last, Rewriter& rw) {
  const auto site = torch::CallSite::ending_at(last, "aten.isclose");
  if (!site) return no_match("not the end of an isclose call");
  Value a;
  Value b;
  Value allowed;
  const auto error = Abs(Sub(bind(a), bind(b)));
  // With optimize=False the old form stays a function.
  const bool is_function = static_cast<bool>(last.callee());
  if (is_function) {
    a = last.input(0);
    b = last.input(1);
  }
  const bool is_old_form = is_function || match(last, LessOrEqual(error, bind(allowed)));
  if (!is_old_form && !match(last, op("Or", any, LessOrEqual(Sub(error, bind(allowed))))))
    return no_match("not exported as a test of the difference");
  if (!is_float(a.dtype()) || b.dtype() != a.dtype())
    return no_match("the operands are not floats");
  const torch::Call& call = site->call();
  const auto rtol = call.arg(2, "rtol") ? call.arg(2, "rtol").number() : 1e-5;
  const auto atol = call.arg(3, "atol") ? call.arg(3, "atol").number() : 1e-8;
  if (!rtol || !atol) return no_match("a tolerance is not a constant");
  // In float16 so small a number is 0 for PyTorch too.
  const bool lost_atol = *atol != 0 && *atol <= 1e-8 && a.dtype() != DType::float16 &&
                         (allowed.uniform() == 0 || (allowed.producer() && !match(allowed, Add())));
  if (!is_old_form && !lost_atol) return no_match("it handles infinities, and has its atol");

  const bool equal_nan = call.arg(4, "equal_nan").boolean() == true;
  rw.replace(last.output(), is_close({rw, a}, {rw, b}, *rtol, *atol, equal_nan));
  if (is_old_form) return fixed("isclose was wrong for infinities, and ignored equal_nan");
  return fixed("the exporter treated atol={} as 0 and dropped it", *atol);
}

}  // namespace

Rule rule() {
  return {.name = "isclose-edges",
          .summary = "isclose is wrong for infinities and NaN, or has lost its atol",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"LessOrEqual", "Or", "aten_isclose"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::isclose_edges
