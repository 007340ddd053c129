// Values that are known before the model runs.

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {

Results known_result(Site& s) {
  const auto known = s.node.output().constant();
  require_form(known && !s.node.is("Constant") && s.node.outputs().size() == 1,
               "its result is only known at run time");
  return s.b.constant(*known);
}

Results known_operands(Site& s) {
  Values inputs = s.inputs();
  for (Value& input : inputs) {
    if (!input.is_stored_constant()) input = folded(s.b, input);
  }
  require_form(inputs != s.inputs() && s.node.subgraphs().empty(),
               "none of its inputs can be folded");
  const Node copy = s.b.copy(s.node, inputs).producer();
  return copy.outputs();
}

Results constant_as_tensor(Site& s) {
  const auto known = s.node.output().constant();
  require_form(known && !s.node.has_attr("value"), "it is a tensor already, or a large one");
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
  const auto start = s.x->constant();
  const auto step = s.input(2)->constant();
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

Results identity_removed(Site& s) { return s.x; }

Results identity_by_cast(Site& s) {
  return Op("Cast", {s.x}, {{"to", static_cast<std::int64_t>(s.dtype())}});
}
Results identity_by_concat(Site& s) { return Op("Concat", {s.x}, {{"axis", s.axis(0)}}); }

}  // namespace onnx_fix::passes::lowerings
