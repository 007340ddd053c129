// The exporter fuses x * cos + rotate(x) * sin into RotaryEmbedding. Mul broadcasts the tables over
// the batch, and RotaryEmbedding does not.
//   RotaryEmbedding(x, cos, sin)  ->  RotaryEmbedding(x, Expand(cos), Expand(sin))

#include "passes/rule.h"

namespace onnx_fix::passes::rotary_cache_not_broadcast {
namespace {

/// Whether the table has size 1 along `axis`, and the input may have more along `input_axis`.
bool needs_expanding(Value table, std::int64_t axis, Value input, std::int64_t input_axis) {
  return table.dim(axis) == 1 && input.dim(input_axis) != 1;
}

Outcome repair(Node node, Rewriter& rw) {
  const Value input = node.input(0);
  const auto rank = input.rank();
  // With position_ids the tables are looked up, and have no batch axis.
  if (!node.is("RotaryEmbedding") || node.input(3) || !rank || *rank < 3)
    return no_match("it has position_ids, or its input has no known rank");
  const std::int64_t sequence_axis = *rank - 2;

  Value shape;
  for (const std::size_t position : {1U, 2U}) {
    const Value table = node.input(position);
    if (table.rank() != 3 ||
        !(needs_expanding(table, 0, input, 0) || needs_expanding(table, 1, input, sequence_axis))) {
      continue;
    }
    if (!shape) shape = rw.concat({rw.dim(input, 0), rw.dim(input, sequence_axis), rw.ints({1})});
    rw.set_input(node, position, rw.op("Expand", {table, shape}));
  }
  if (!shape) return no_match("the tables cover the batch and the sequence");
  return fixed("its cos and sin tables are {}, and are not broadcast to an input of {}",
               node.input(1).type(), input.type());
}

}  // namespace

Rule rule() {
  return {.name = "rotary-cache-not-broadcast",
          .summary = "RotaryEmbedding has tables for a batch of one, and fails on a larger batch",
          .ops = {"RotaryEmbedding"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::rotary_cache_not_broadcast
