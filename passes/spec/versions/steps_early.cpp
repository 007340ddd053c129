// The steps up to opset 7, from the forms that ONNX took over from Caffe2.

#include <cmath>

#include "passes/spec/versions/steps.h"

namespace onnx_fix::passes::versions {
namespace {

/// Gives the second input trailing axes, so that it lines up with the first from `axis` on.
void align_from(Draft& draft, std::int64_t axis) {
  const auto rank = draft.node().input(1).rank();
  require(rank.has_value(), "the rank of its second input is not known");
  require(axis >= -draft.rank() && axis < draft.rank(), "its axis is out of range");
  const std::int64_t covered = axis < 0 ? -axis : draft.rank() - axis;
  Ints trailing;
  for (auto added = *rank; added < covered; ++added) trailing.push_back(added);
  if (!trailing.empty()) draft.set_input(1, draft.rw().unsqueeze(draft.input(1), trailing));
}

/// The first definitions take counts in the type of the data.
Ints whole_numbers(Value value, const std::string& what) {
  const auto tensor = value.constant();
  require(tensor.has_value(), what + " only known at run time");
  return tensor->cast(DType::int64).ints;
}

}  // namespace

void norm_order_as_integer(Draft& draft) {
  const float p = draft.get("p", 2.0F);
  require(p == std::floor(p) && std::abs(p) < 1e9F, "later opsets take only a whole number for p");
  draft.set_attr("p", static_cast<std::int64_t>(p));
}

void pad_rename_paddings(Draft& draft) {
  draft.set_attr("pads", draft.get("paddings", Ints{}));
  draft.remove_attr("paddings");
}

void split_sizes_to_attribute(Draft& draft) {
  if (!draft.input(1)) return;
  draft.set_attr("split", whole_numbers(draft.node().input(1), "its sizes are"));
  draft.drop_inputs_from(1);
}

void concat_state_axis(Draft& draft) {
  if (!draft.has_attr("axis")) draft.set_attr("axis", std::int64_t{1});
}

void reshape_to_input(Draft& draft) {
  require(draft.has_attr("shape"), "it has no shape");
  draft.set_input(1, draft.rw().ints(draft.get("shape", Ints{})));
  draft.remove_attr("shape");
  drop_memory_hints(draft);
}

void drop_memory_hints(Draft& draft) {
  draft.remove_attr("consumed_inputs");
  draft.remove_attr("output_sequence");
}

void cast_to_numbered_type(Draft& draft) {
  const DType to = draft.node().output().dtype();
  require(to != DType::unknown, "it names no type that ONNX has");
  draft.set_attr("to", static_cast<std::int64_t>(to));
}

// Opset 6 gave the defaults more digits.
void selu_state_coefficients(Draft& draft) {
  draft.set_attr("alpha", draft.get("alpha", 1.6732F));
  draft.set_attr("gamma", draft.get("gamma", 1.0507F));
  drop_memory_hints(draft);
}

//   Tile(x, count, axis)  ->  Tile(x, [1, ..., count, ..., 1])
void tile_every_axis(Draft& draft) {
  const Ints axes = whole_numbers(draft.node().input(2), "its axis is");
  const std::int64_t rank = draft.rank();
  require(axes.size() == 1 && axes[0] >= -rank && axes[0] < rank, "its axis is out of range");
  const auto axis = static_cast<std::size_t>(axes[0] < 0 ? axes[0] + rank : axes[0]);
  Builder& rw = draft.rw();
  Values repeats(static_cast<std::size_t>(rank), rw.ints({1}));
  repeats[axis] = rw.flatten(rw.cast(draft.input(1), DType::int64));
  draft.replace_with({rw.op("Tile", {draft.input(0), rw.concat(repeats)})});
}

void broadcast_as_numpy(Draft& draft) {
  if (draft.get_int("broadcast", 0) != 0 && draft.has_attr("axis"))
    align_from(draft, draft.get_int("axis", 0));
  draft.remove_attr("broadcast");
  draft.remove_attr("axis");
}

// A vector held one slope for each channel, and would now be broadcast along the last axis.
void slopes_along_channels(Draft& draft) {
  const Value slope = draft.node().input(1);
  if (slope.rank().value_or(1) != 1 || slope.dim(0) == 1 || draft.rank() <= 2) return;
  const auto channels = draft.node().input(0).dim(1);
  if (!channels || !slope.dim(0) || channels == slope.dim(0)) align_from(draft, 1);
}

void upsample_list_scales(Draft& draft) {
  draft.set_attr("scales", std::vector<float>{1, 1, draft.get("height_scale", 1.0F),
                                              draft.get("width_scale", 1.0F)});
  draft.remove_attr("height_scale");
  draft.remove_attr("width_scale");
  if (draft.get_string("mode", "") == "bilinear") draft.set_attr("mode", "linear");
}

}  // namespace onnx_fix::passes::versions
