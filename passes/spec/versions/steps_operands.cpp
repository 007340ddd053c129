#include "passes/spec/versions/steps.h"

namespace onnx_fix::passes::versions {
namespace {

void move_ints_to_input(Draft& draft, const std::string& name, std::size_t position) {
  if (!draft.has_attr(name)) return;
  require(!draft.input(position), name + " is given both as an attribute and as an input");
  const auto elements = draft.get(name, Ints{});
  // An empty list is the same as none where the operator can do without it.
  const bool is_optional = name == "split" || (name == "axes" && !draft.node().is("Unsqueeze"));
  if (!elements.empty() || !is_optional) {
    draft.set_input(position, draft.rw().ints(elements));
  }
  draft.remove_attr(name);
}

void move_float_to_input(Draft& draft, const std::string& name, std::size_t position, DType dtype) {
  if (!draft.has_attr(name)) return;
  draft.set_input(position, draft.rw().scalar(draft.get(name, 0.0F), dtype));
  draft.remove_attr(name);
}

/// Takes the second input away, and returns its elements.
Ints take_second_input(Draft& draft, std::string_view what) {
  if (!draft.input(1)) return {};
  Ints elements = draft.constant_ints(1, what);
  draft.set_input(1, {});
  return elements;
}

void require_unused_mask(const Draft& draft) {
  require(!draft.node().output(1).is_used(), "runtimes fill its mask differently before opset 12");
}

}  // namespace

void axes_to_input(Draft& draft) { move_ints_to_input(draft, "axes", 1); }

void reduce_axes_to_attribute(Draft& draft) {
  const Ints axes = take_second_input(draft, "axes");
  const bool no_op = axes.empty() && draft.get_int("noop_with_empty_axes", 0) != 0;
  draft.remove_attr("noop_with_empty_axes");
  if (!axes.empty()) draft.set_attr("axes", axes);
  if (!no_op) return;

  // Over an added axis of one element, the norms still take their squares and logarithms.
  Builder& rw = draft.rw();
  draft.replace_with({rw.reduce(draft.node().op(), rw.unsqueeze(draft.input(0), {0}), {0}, false)});
}

void squeeze_axes_to_attribute(Draft& draft) {
  if (!draft.input(1)) return;
  const Ints axes = take_second_input(draft, "axes");
  require(!axes.empty(), "runtimes disagree on what an empty list of axes means");
  draft.set_attr("axes", axes);
}

void split_to_input(Draft& draft) { move_ints_to_input(draft, "split", 1); }

void split_to_attribute(Draft& draft) {
  const Ints sizes = take_second_input(draft, "sizes");
  if (!sizes.empty()) draft.set_attr("split", sizes);
}

void slice_to_inputs(Draft& draft) {
  move_ints_to_input(draft, "starts", 1);
  move_ints_to_input(draft, "ends", 2);
  move_ints_to_input(draft, "axes", 3);
}

void top_k_to_input(Draft& draft) {
  if (!draft.has_attr("k")) return;
  draft.set_input(1, draft.rw().ints({draft.get_int("k", 0)}));
  draft.remove_attr("k");
}

void clip_to_inputs(Draft& draft) {
  move_float_to_input(draft, "min", 1, draft.dtype());
  move_float_to_input(draft, "max", 2, draft.dtype());
}

void pad_to_inputs(Draft& draft) {
  move_ints_to_input(draft, "pads", 1);
  if (draft.get("value", 0.0F) != 0) move_float_to_input(draft, "value", 2, draft.dtype());
  draft.remove_attr("value");
}

void dropout_to_input(Draft& draft) {
  require_unused_mask(draft);
  move_float_to_input(draft, "ratio", 1, DType::float32);
}

void dropout_to_attribute(Draft& draft) {
  require(!draft.input(2) || draft.input(2).uniform() == 0.0, "it may run in training mode");
  require_unused_mask(draft);
  // Outside training the ratio has no effect, so one that is fed at run time can go.
  if (const auto ratio = draft.input(1).uniform())
    draft.set_attr("ratio", static_cast<float>(*ratio));
  draft.set_input(1, {});
  draft.set_input(2, {});
  draft.remove_attr("seed");
}

// The default axis changed too, so both directions spell it out.
void dft_axis_to_input(Draft& draft) {
  draft.set_input(2, draft.rw().integer(draft.get_int("axis", 1)));
  draft.remove_attr("axis");
}

void dft_axis_to_attribute(Draft& draft) {
  const Ints axis = draft.input(2) ? draft.constant_ints(2, "axes") : Ints{-2};
  require(axis.size() == 1, "its axis is not one number");
  draft.set_attr("axis", axis[0] < 0 ? axis[0] + draft.rank() : axis[0]);
  draft.set_input(2, {});
}

}  // namespace onnx_fix::passes::versions
