#include "passes/sizes/support/operand_edit.h"

#include <algorithm>

namespace onnx_fix::passes {

using sizes::Dims;

sizes::Fact OperandEdit::fact(const sizes::Inference& inference) const {
  const sizes::Fact& old = inference.fact(node.input(position));
  sizes::Fact edited{old.dims, std::max(old.source, sizes::Source::sizes), entries};
  for (const auto& [axis, length] : lengths) (*edited.dims)[axis] = length;
  for (const Count& count : counts) (*edited.dims)[count.axis] = count.length;
  return edited;
}

void OperandEdit::apply(const sizes::Inference& inference, SizeBuilder& builder,
                        Rewriter& rw) const {
  if (entries) return builder.set_shape(node, position, *entries);
  rw.move_to(node);
  Value value = node.input(position);
  const DType dtype = value.dtype();
  const Dims& dims = *inference.dims(value);
  const auto keep_first = [&](std::size_t axis) {
    if (dims[axis] != 1)
      value = rw.op("Gather", {value, rw.ints({0})}, {{"axis", static_cast<std::int64_t>(axis)}});
  };
  for (const Count& count : counts) keep_first(count.axis);
  Dims expanded(dims.size(), 1);
  for (const auto& [axis, length] : lengths) {
    keep_first(axis);
    expanded[axis] = length;
  }
  if (expanded != Dims(dims.size(), 1)) value = rw.op("Expand", {value, builder.shape(expanded)});
  for (const Count& count : counts) {
    const Value length = rw.squeeze(builder.size(count.length), {0});
    Ints along(dims.size(), 1);
    along[count.axis] = -1;
    const Value places =
        rw.reshape(rw.op("Range", {rw.integer(0), length, rw.integer(1)}), rw.ints(along));
    Dims stride(node.is("Gather") ? 1 : static_cast<std::size_t>(dims.back().offset()), 0);
    stride[count.component] = count.stride;
    value = rw.add(value, rw.cast(rw.mul(places, builder.shape(stride)), dtype));
  }
  rw.set_input(node, position, value);
}

}  // namespace onnx_fix::passes
