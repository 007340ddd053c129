// Once one index in x[i, mask] is a mask, the exporter treats them all as masks. If an index has
// several dimensions, it applies only the first index.
//   Squeeze(Transpose(NonZero(i)))  ->  i, where i holds integers

#include "passes/rule.h"

namespace onnx_fix::passes::index_integers_as_mask {
namespace {

Outcome repair(Node nonzero, Rewriter& rw) {
  const auto call = torch::recorded_call(nonzero, "aten.index");
  if (!call) return no_match("not an index call");
  const auto is_given = [](const torch::Argument& index) { return static_cast<bool>(index); };
  if (std::ranges::count_if(call->arg(1).items, is_given) < 2)
    return no_match("the call has only one index");

  const Node rows = nonzero.output().only_consumer();
  const Node reader = rows.is("Transpose") ? rows.output().only_consumer() : Node{};
  if (!torch::same_call(reader, nonzero))
    return no_match("the call does not turn this into positions");
  if (reader.is("GatherND")) {
    return cannot_fix("only the first of the indices was applied")
        .hint("turn the mask into indices with mask.nonzero(as_tuple=True)");
  }
  const Value index = nonzero.input(0);
  if (!reader.is("Squeeze") || !is_integer(index.dtype()) || index.dtype() == DType::uint8)
    return no_match("this index is a mask");
  rw.replace(reader.output(), rw.op("Identity", {rw.cast(index, DType::int64)}));
  return fixed("an integer index beside a mask was read as a mask too");
}

}  // namespace

Rule rule() {
  return {.name = "index-integers-as-mask",
          .summary = "Indexing by a mask and by integers at once treats the integers as a mask",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"NonZero"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::index_integers_as_mask
