// Values that are known before the model runs.

#include <algorithm>

#include "passes/lowerings/lowerings.h"
#include "passes/support/formulas.h"

namespace onnx_fix::passes::lowerings {

Results known_result(Site& s) {
  const auto known = s.node.output().constant();
  require(known && !s.node.is("Constant") && s.node.outputs().size() == 1, "");
  return s.b.constant(*known);
}

Results known_operands(Site& s) {
  Values inputs = s.inputs();
  for (Value& input : inputs) {
    if (!input.is_stored_constant()) input = formulas::folded(s.b, input);
  }
  require(inputs != s.inputs() && s.node.subgraphs().empty(), "");
  const Node copy = s.b.copy(s.node, inputs).producer();
  return copy.outputs();
}

Results constant_as_tensor(Site& s) {
  const auto known = s.node.output().constant();
  require(known && !s.node.has_attr("value"), "");
  return s.b.constant(*known);
}

Results constant_as_initializer(Site& s) {
  const Value stored = s.b.initializer(s.node);
  require(static_cast<bool>(stored), "there can be no initializer here");
  return stored;
}

Results fill_by_expand(Site& s) {
  Tensor element = s.get("value", Tensor::of_reals(DType::float32, {1}, {0}));
  require(element.size() == 1, "its value is not one number");
  element.dims.clear();
  return s.b.op("Expand", {s.b.constant(element), s.x});
}

Results range_as_constant(Site& s) {
  const auto count = s.node.output().dim(0).value_or(-1);
  const auto start = s.x.constant();
  const auto step = s.input(2).constant();
  if (!start || !step || count < 0 || count > max_table_size)
    throw Obstacle("its ends are only known at run time");
  Tensor range{.dtype = is_float(s.dtype()) ? DType::float64 : DType::int64, .dims = {count}};
  for (std::int64_t i = 0; i < count; ++i) {
    if (is_float(s.dtype())) {
      range.reals.push_back(start->real(0) + (static_cast<double>(i) * step->real(0)));
    } else {
      range.ints.push_back(i == 0 ? start->ints.at(0) : range.ints.back() + step->ints.at(0));
    }
  }
  return s.b.constant(range.cast(s.dtype()));
}

// The rewriter would put an Identity back to keep a name that others rely on.
Results identity_removed(Site& s) {
  const auto uses = s.node.output().uses();
  const bool is_local =
      std::ranges::all_of(uses, [&](const Use& use) { return use.node.graph() == s.node.graph(); });
  require(is_local && !s.node.output().is_graph_output(), "it gives its input another name");
  return s.x;
}

Results identity_by_cast(Site& s) {
  return s.b.op("Cast", {s.x}, {{"to", static_cast<std::int64_t>(s.dtype())}});
}
Results identity_by_concat(Site& s) { return s.b.op("Concat", {s.x}, {{"axis", s.axis(0)}}); }

}  // namespace onnx_fix::passes::lowerings
