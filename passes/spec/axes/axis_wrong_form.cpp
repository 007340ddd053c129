// Opsets differ in whether axes are an attribute or an input, and a file may have the wrong one.
//   Op<axes=[1]>(x)  <->  Op(x, [1]), with the type and the rank that the opset requires

#include "passes/rule.h"

#include "passes/support/axis_operand.h"

namespace onnx_fix::passes::axis_wrong_form {
namespace {

constexpr const char* noop_flag = "noop_with_empty_axes";

/// An attribute of one integer or of several, as a list.
std::optional<Ints> listed(Node node, std::string_view name) {
  const auto single = node.int_attr(name);
  return single ? Ints{*single} : node.ints_attr(name);
}

Ints dims_for(const axes::Slot& slot, const Ints& values) {
  return slot.name == "axes" ? Ints{std::ssize(values)} : Ints{};
}

Outcome attribute_to_input(Node node, const axes::Slot& slot, std::size_t position, Rewriter& rw) {
  const auto values = listed(node, slot.name);
  const Value present = node.input(position);
  if (!values || (slot.name == "axis" && values->size() != 1)) {
    return cannot_fix("opset {} takes {} as an input, and the attribute cannot be converted to one",
                      rw.opset(), slot.name);
  }
  if (present && present.ints() != values) {
    return cannot_fix("has {} both as an attribute and as an input, and they may differ", slot.name)
        .hint("remove the one that is wrong");
  }
  rw.remove_attr(node, std::string(slot.name));
  // An empty attribute meant the same as none.
  if (!values->empty() || node.is("Unsqueeze")) {
    // Slice needs one type for all its indices.
    const bool narrow = node.is("Slice") && node.input(1).dtype() == DType::int32;
    rw.set_input(node, position,
                 rw.constant(Tensor::of_ints(narrow ? DType::int32 : DType::int64,
                                             dims_for(slot, *values), *values)));
  }
  return fixed("has {} as an attribute, where opset {} takes an input", slot.name, rw.opset());
}

Outcome repair_input(Node node, const axes::Slot& slot, std::size_t position, Rewriter& rw) {
  const Value input = node.input(position);
  if (!is_integer(input.dtype())) return no_match("its axes are not integers");
  const bool wrong_type = !node.schema()->input(position)->allows(input.dtype());
  const std::int64_t wanted_rank = slot.name == "axes" ? 1 : 0;
  // Runtimes take a vector of one element for a single axis.
  const bool wrong_rank = wanted_rank == 1 && input.rank().value_or(1) != 1;
  if (!wrong_type && !wrong_rank) return no_match("its axes have the right type and rank");

  const DType dtype = wrong_type ? DType::int64 : input.dtype();
  if (auto tensor = input.constant()) {
    if (wrong_rank) tensor->dims = dims_for(slot, tensor->ints);
    rw.set_input(node, position, rw.constant(tensor->cast(dtype)));
  } else {
    rw.set_input(node, position, rw.cast(wrong_rank ? rw.flatten(input) : input, dtype));
  }
  // ONNX Runtime and ONNX's checker let a scalar pass here; other runtimes do not.
  const bool runs = !wrong_type && node.is("Unsqueeze") && input.rank() == 0;
  return fixed("has {} of type {}, where {} {} is needed", slot.name, input.type(),
               wanted_rank == 1 ? "a vector of" : "one", dtype)
      .as(runs ? Severity::warning : Severity::error);
}

/// A reduction over no axis at all, for an opset in which no axes means every axis.
Value reduce_nothing(Node node, Rewriter& rw) {
  return rw.reduce(node.op(), rw.unsqueeze(node.input(0), {0}), {0}, false);
}

/// `position` is where later opsets have the input.
Outcome input_to_attribute(Node node, const axes::Slot& slot, std::size_t position, Rewriter& rw) {
  const Value input = node.input(position);
  const auto attribute = listed(node, slot.name);
  const auto values = input ? input.ints() : attribute.value_or(Ints{});
  if (!values) {
    return cannot_fix("gets {} at run time, where opset {} takes an attribute", slot.name,
                      rw.opset())
        .hint("export at a newer opset, or make the axes constant");
  }
  if (input && attribute && attribute != values) {
    return cannot_fix("has {} both as an attribute and as an input, and they differ", slot.name)
        .hint("remove the one that is wrong");
  }
  const bool reduces = node.op().starts_with("Reduce");
  if (slot.name == "axis" ? values->size() != 1 : values->empty() && !reduces) {
    return cannot_fix("opset {} cannot express {} values for {}", rw.opset(), values->size(),
                      slot.name);
  }

  if (values->empty() && node.int_attr(noop_flag).value_or(0) != 0) {
    rw.replace(node.output(), reduce_nothing(node, rw));
  } else {
    if (input) rw.set_input(node, position, {});
    if (node.has_attr(noop_flag)) rw.remove_attr(node, noop_flag);
    if (!values->empty()) {
      rw.set_attr(node, std::string(slot.name),
                  slot.name == "axes" ? AttrValue(*values) : AttrValue(values->front()));
    }
  }
  if (!input) return fixed("has {}, which opset {} does not define", noop_flag, rw.opset());
  return fixed("has {} as an input, where opset {} takes an attribute", slot.name, rw.opset());
}

Outcome repair_attribute(Node node, const axes::Slot& slot, Rewriter& rw) {
  if (slot.name == "axes") {
    const auto single = node.int_attr("axes");
    if (!single) return no_match("its axes are not a single integer");
    rw.set_attr(node, "axes", Ints{*single});
    return fixed("has axes as one integer, where a list is needed");
  }
  const auto list = node.ints_attr("axis");
  if (!list || list->size() != 1) return no_match("its axis is not a list of one");
  rw.set_attr(node, "axis", list->front());
  return fixed("has axis as a list, where one integer is needed");
}

Outcome repair(Node node, Rewriter& rw) {
  const auto slot = axes::find_slot(axes::standard_schema(node));
  // Such a Slice has all its operands in the form of another opset, not only its axes.
  if (!slot || (node.is("Slice") && node.has_attr("starts") == slot->position.has_value())) {
    return no_match("it has no axes, or all its operands are in the form of another opset");
  }
  if (const auto position = slot->position) {
    return node.has_attr(slot->name) ? attribute_to_input(node, *slot, *position, rw)
                                     : repair_input(node, *slot, *position, rw);
  }
  if (node.fault() == nullptr) return no_match("the node is valid");
  const auto later = axes::find_slot(find_schema(node.op(), newest_opset().value_or(0)));
  if (later && later->position && (node.input(*later->position) || node.has_attr(noop_flag))) {
    return input_to_attribute(node, *slot, *later->position, rw);
  }
  return repair_attribute(node, *slot, rw);
}

}  // namespace

Rule rule() {
  return {.name = "axis-wrong-form",
          .summary = "Axes are given in a form that the opset does not take",
          .ops = axes::ops_with_axis(),
          .on_node = repair};
}

}  // namespace onnx_fix::passes::axis_wrong_form
