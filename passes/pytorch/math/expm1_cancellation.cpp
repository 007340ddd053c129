// expm1 and log1p are exported as exp(x) - 1 and log(x + 1), which are 0 for x = 1e-9.
//   Exp(x) - 1  ->  Tanh(x / 2) * (Exp(x) + 1)
//   Log(u)      ->  Log(u) + (x - (u - 1)) / u, where u = x + 1

#include "passes/rule.h"

namespace onnx_fix::passes::expm1_cancellation {
namespace {

using namespace pattern;

/// Whether a logarithm or a division by a non-constant reads the value, or its negative. They turn
/// its absolute error, which is small, into a relative one.
bool is_magnified(Value value, bool through_negation = true) {
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    const Node reader = use.node;
    if (reader.is("Neg")) return through_negation && is_magnified(reader.output(), false);
    return reader.is("Log") || reader.is("Reciprocal") ||
           (reader.is("Div") && !reader.input(1).is_stored_constant());
  });
}

Outcome repair(Node last, Rewriter& rw) {
  const torch::CallHead head = torch::call_head(last);
  const bool is_expm1 = (head.is("aten.expm1") || head.is("aten.special_expm1")) && last.is("Sub");
  if (!is_expm1 && !(head.is("aten.log1p") && last.is("Log")))
    return no_match("not the end of an expm1 or log1p call");
  Value x;
  if (!match(last, either(Sub(Exp(bind(x))), Log(Add(bind(x))))) || !is_float(x.dtype()))
    return no_match("already exported in a stable form");
  if (!is_magnified(last.output())) return no_match("no division or logarithm magnifies the error");

  const Value wide = formulas::widened(rw, x);
  const Value exact = is_expm1 ? formulas::expm1({rw, wide}) : formulas::log1p({rw, wide});
  rw.replace(last.output(), rw.cast(exact, x.dtype()));
  return fixed("{}, which loses a small x",
               is_expm1 ? "expm1 was computed as exp(x) - 1" : "log1p was computed as log(x + 1)");
}

}  // namespace

Rule rule() {
  return {
      .name = "expm1-cancellation",
      .summary =
          "expm1 or log1p loses a small argument, and a division or a logarithm magnifies the loss",
      .evidence = Evidence::recorded_call,
      .changes_results = true,
      .ops = {"Sub", "Log"},
      .on_node = repair};
}

}  // namespace onnx_fix::passes::expm1_cancellation
