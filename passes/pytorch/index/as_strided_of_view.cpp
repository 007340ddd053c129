// The strides of as_strided count elements of the storage. The export counts elements of the
// operand, which are in another order, or have gaps between them, if the operand is a view.
//   Gather(Reshape(Transpose(x), [-1]), offsets)  ->  reported, since the file has no strides

#include "passes/rule.h"

namespace onnx_fix::passes::as_strided_of_view {
namespace {

bool reorders(Node transpose) {
  Ints order = transpose.ints_attr("perm").value_or(Ints{});
  std::erase_if(order, [&](std::int64_t axis) { return transpose.input(0).dim(axis) == 1; });
  return !std::ranges::is_sorted(order);
}

/// Whether the call asks for the whole axis, as `x[:]` does.
bool is_whole(const torch::Call& slice) {
  constexpr std::int64_t last = std::numeric_limits<std::int64_t>::max();
  const auto is_default = [&](std::size_t position, std::int64_t usual) {
    return !slice.arg(position) || slice.arg(position).integer() == usual;
  };
  return slice.is("aten.slice") && is_default(2, 0) && is_default(3, last) && is_default(4, 1);
}

/// Whether a slice or a selection along `axis` leaves out elements between those that it keeps.
bool leaves_gaps(Node view, std::int64_t axis) {
  const Value base = view.input(0);
  if (axis < 0) axis += base.rank().value_or(0);
  if (base.dim(axis) && base.dim(axis) == (view.is("Slice") ? view.output().dim(axis) : 1))
    return false;
  for (std::int64_t outer = 0; outer < axis; ++outer) {
    if (base.dim(outer) != 1) return true;
  }
  return view.input(4).uniform().value_or(1) > 1 && view.output().dim(axis) > 1;
}

bool is_non_contiguous_view(Node view) {
  const auto call = torch::recorded_call(view);
  if (!call) return false;
  if (call->is("aten.t") || call->is("aten.transpose") || call->is("aten.permute"))
    return view.is("Transpose") && reorders(view);
  return (call->is("aten.slice") || call->is("aten.select")) && !is_whole(*call) &&
         leaves_gaps(view, call->arg(1, "dim").integer().value_or(0));
}

Outcome repair(Node flatten, Rewriter& /*rw*/) {
  const auto call = torch::recorded_call(flatten, "aten.as_strided");
  const Value operand = flatten.input(0);
  if (!call) return no_match("not an as_strided call");
  // If the call names another value, a contiguous() came between the two, and it leaves no node.
  if (!torch::has_fx_name(operand, call->arg(0).text) ||
      !is_non_contiguous_view(operand.producer())) {
    return no_match("its operand is contiguous");
  }
  return cannot_fix("as_strided reads a view as if it were contiguous, and the file has no strides")
      .hint("call contiguous() first, and give the strides of its result");
}

}  // namespace

Rule rule() {
  return {.name = "as-strided-of-view",
          .summary = "as_strided of a transposed or sliced tensor reads the wrong elements",
          .evidence = Evidence::recorded_call,
          .ops = {"Reshape"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::as_strided_of_view
