// atan2 is exported with a test of y > 0, and fails on the negative axis. Let a = Atan(y / x).
//   Where(x < 0, Where(y > 0, a + pi, a - pi), a)
//     ->  the same with tests of the sign bits, and with a slope for 0 / 0 and inf / inf

#include "passes/rule.h"

#include "lib/graph/names.h"
#include "lib/provenance/traced_file.h"

namespace onnx_fix::passes::atan2_edges {
namespace {

/// Whether the sign bit is set: the reciprocal tells -0 from 0.
Expr is_negative(Expr x) { return x + Reciprocal(x) < 0; }

Expr atan2(Expr y, Expr x) {
  // Between two zeros or two infinities the quotient is NaN.
  const Expr angle = Op("Atan", {Where(Equal(Abs(y), Abs(x)), Sign(y) * Sign(x), y / x)});
  const Expr half_turn = Where(is_negative(y), -std::numbers::pi, y.number(std::numbers::pi));
  return Where(is_negative(x), angle + half_turn, angle);
}

using namespace pattern;

/// The nodes of the TorchScript exporter's formula in the order in which it writes them, without
/// the tests that it folds for a constant operand. None for any other formula.
Nodes traced_formula(Node last) {
  Value y;
  Value x;
  Value angle;
  const auto pi = [](Value value) {
    return std::abs(value.uniform().value_or(0) - std::numbers::pi) < 1e-2;
  };
  const auto sign_test = [](std::string_view op_name, const Value& operand) {
    return [op_name, &operand](Value test) {
      return match(test, op(op_name, same(operand), number(0))) ||
             (test.is_stored_constant() && operand.is_stored_constant());
    };
  };
  const Node turned = last.input(1).producer();
  if (!match(last.input(2), bind(angle, Atan(Div(bind(y), bind(x))))) ||
      !match(last, Where(sign_test("Less", x), Where(sign_test("Greater", y), Add(same(angle), pi),
                                                     Sub(same(angle), pi)))))
    return {};
  Nodes nodes{angle.producer(),
              turned.input(0).producer(),
              turned.input(1).producer(),
              turned.input(2).producer(),
              turned,
              last.input(0).producer()};
  std::erase_if(nodes, [](Node node) { return !node || node.is("Constant"); });
  return nodes;
}

Outcome repair_traced(Node last, Rewriter& rw) {
  const Nodes nodes = last.is_as_exported() ? traced_formula(last) : Nodes{};
  const Node slope = last.input(2).producer().input(0).producer();
  if (nodes.empty() || !is_float(slope.output().dtype()))
    return no_match("not the TorchScript exporter's formula for atan2");
  const bool is_as_traced = torch::is_as_traced(last.graph().model());
  if (is_as_traced &&
      (!std::ranges::is_sorted(nodes, comes_before) || last.input(2).uses().size() != 3))
    return no_match("the program spells the formula out itself");

  const Expr y = formulas::widened(rw, slope.input(0));
  rw.replace(last.output(),
             atan2(y, formulas::widened(rw, slope.input(1))).to(slope.output().dtype()));
  Outcome outcome = fixed(
      "atan2 gave NaN at the origin, and -pi for y = 0 and x < 0, where PyTorch gives 0 and pi");
  if (is_as_traced) return std::move(outcome).by(Evidence::graph_form);
  return std::move(outcome)
      .by(Evidence::guess)
      .as(Severity::warning)
      .hint("if the program spells this formula out, the model is right")
      .unsafe();
}

Outcome repair(Node last, Rewriter& rw) {
  if (torch::may_be_from_torchscript(last)) return repair_traced(last, rw);
  if (!torch::CallSite::ending_at(last, "aten.atan2"))
    return no_match("not the end of an atan2 call");
  // Later exporters also turn NaN into 0.
  const Value quadrants = last.input(0).producer().is("IsNaN") ? last.input(2) : last.output();
  Value y;
  Value x;
  const auto is_upper = either(op("Greater"), [](Value test) { return test.is_stored_constant(); });
  if (!match(quadrants, Where(any, Where(is_upper), Atan(Div(bind(y), bind(x))))))
    return no_match("not exported with a test of y > 0");
  if (!is_float(y.dtype()) || x.dtype() != y.dtype()) {
    return cannot_fix("atan2 is -pi for y = 0 and x < 0, and its operands' types are not known");
  }

  rw.replace(last.output(),
             atan2(formulas::widened(rw, y), formulas::widened(rw, x)).to(y.dtype()));
  return fixed("atan2 gave -pi for y = 0 and x < 0, where PyTorch gives pi");
}

}  // namespace

Rule rule() {
  return {.name = "atan2-edges",
          .summary = "atan2 is wrong on the negative x axis, for infinities and for NaN",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Where"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::atan2_edges
