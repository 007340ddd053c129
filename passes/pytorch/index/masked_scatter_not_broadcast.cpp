// masked_scatter broadcasts its mask to the input. Old exports do so only for a mask of lower rank.
//   ScatterND(x, Transpose(NonZero(mask)), src)  ->  the same with NonZero(Expand(mask, Shape(x)))

#include "passes/rule.h"

namespace onnx_fix::passes::masked_scatter_not_broadcast {
namespace {

using namespace pattern;

/// Whether the mask has size 1 on an axis on which the data may have more.
bool needs_broadcast(Value mask, Value data) {
  if (!mask.rank() || mask.rank() != data.rank()) return false;
  for (std::int64_t axis = 0; axis < *mask.rank(); ++axis) {
    if (mask.dim(axis) == 1 && data.dim(axis) != 1) return true;
  }
  return false;
}

Outcome repair(Node scatter, Rewriter& rw) {
  const auto site = torch::CallSite::of(scatter, "aten.masked_scatter");
  if (!site) return no_match("not a masked_scatter call");
  const Value data = scatter.input(0);
  Value mask;
  if (!match(scatter.input(1), op("Transpose", op("NonZero", bind(mask)))))
    return no_match("the positions do not come from a mask at run time");
  if (torch::same_call(mask.producer(), scatter) || !needs_broadcast(mask, data))
    return no_match("the mask has the shape of the input");
  Value source;
  if (!match(scatter.input(2), op("Slice", bind(source))))
    return no_match("the source is not cut to the number of positions");

  // The old positions stay as they are, since another call may share them.
  const Value found = rw.op("NonZero", {rw.op("Expand", {mask, rw.shape(data)})});
  const Value places = rw.op("Transpose", {found}, {{"perm", Ints{1, 0}}});
  const Value start = rw.ints({0});
  const Value updates = rw.slice(source, start, rw.dim(places, 0), {0});
  rw.replace(scatter.output(), rw.copy(scatter, {data, places, updates}));
  return fixed("the mask {} was not broadcast to the input {}", mask.type(), data.type());
}

}  // namespace

Rule rule() {
  return {.name = "masked-scatter-not-broadcast",
          .summary = "masked_scatter does not broadcast its mask",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"ScatterND"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::masked_scatter_not_broadcast
