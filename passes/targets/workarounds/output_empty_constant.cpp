// OpenVINO returns a scalar for an output that is an empty constant.
//   y = float[2, 0] {}  ->  Reshape(Cast(Slice(Flatten(input), 0, 0)), [2, 0])

#include "passes/rule.h"

namespace onnx_fix::passes::output_empty_constant {
namespace {

bool is_empty_constant(Value output) {
  if (std::ranges::count(output.static_shape().value_or(Ints{}), 0) == 0) return false;
  const Node source = output.producer();
  if (!source) return output.is_initializer();
  return std::ranges::all_of(source.inputs(), &Value::is_stored_constant);
}

Outcome repair(Model& model, Rewriter& rw) {
  // Another target may need the constant, and would fold the repair again.
  if (!rw.profile().names_rule(rw.rule())) return no_match("the target has no such defect");
  const Graph graph = model.main_graph();
  Values empty = graph.outputs();
  std::erase_if(empty, [](Value output) { return !is_empty_constant(output); });
  if (empty.empty()) return no_match("no output is an empty constant");

  const auto fault = fmt::format("{} returns a scalar for the empty constant \"{}\"",
                                 rw.profile().title, empty.front().name());
  const Values inputs = graph.inputs();
  const auto input = std::ranges::find_if(
      inputs, [](Value value) { return !value.is_initializer() && is_ordinary(value.dtype()); });
  // Before opset 14 a Reshape cannot make a size of 0.
  if (input == inputs.end() || graph.opset() < 14 ||
      std::ranges::any_of(empty, &Value::is_initializer))
    return cannot_fix("{}", fault).hint("leave that output out of the export");
  for (const Value output : empty) {
    rw.move_to(output.producer());
    const Value none = rw.slice(rw.flatten(*input), rw.ints({0}), rw.ints({0}), {0});
    rw.replace(output, rw.reshape(rw.cast(none, output.dtype()),
                                  rw.ints(output.static_shape().value_or(Ints{}))));
  }
  return fixed("{}", fault);
}

}  // namespace

Rule rule() {
  return {.name = "output-empty-constant",
          .summary = "An output is an empty constant, which the target returns as a scalar",
          .evidence = Evidence::runtime,
          .opt_in = true,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::output_empty_constant
