// x[mask] = values takes one value for each selected position. Where needs one for every position,
// and cannot accumulate.
//   Where(mask, values, x)  ->  ScatterND(x, Transpose(NonZero(mask)), values)

#include "passes/rule.h"

namespace onnx_fix::passes::index_put_as_where {
namespace {

/// The mask before the export padded its shape with ones. Null if the optimizer has folded that
/// Reshape, or merged it with an earlier one, so that the mask's own rank is lost.
Value unpadded_mask(Node where, std::string_view name) {
  const Value padded = where.input(0);
  const Value mask =
      torch::same_call(padded.producer(), where) ? calls::behind(padded, "Reshape") : padded;
  // The optimizer merges equal comparisons, and keeps the name of the first.
  const bool is_merged =
      !mask.producer().is("Reshape") &&
      torch::name_stem(torch::call_head(mask.producer()).name) == torch::name_stem(name);
  return is_merged || torch::has_fx_name(mask, name) ? mask : Value{};
}

Outcome repair(Node where, Rewriter& rw) {
  const auto site = torch::CallSite::ending_at(where, "aten.index_put");
  if (!site) return no_match("not the end of an index_put call");
  if (site->find("ScatterND") || site->touched_by())
    return no_match("the call scatters, or has been repaired");
  const auto& indices = site->call().arg(1).items;
  if (indices.size() > 1) {
    return cannot_fix("only the first of the masks was applied")
        .hint("export with onnxscript 0.7.2 or later");
  }
  if (indices.empty()) return no_match("the call has no index");
  const Value x = where.input(2);
  const Value values = where.input(1);
  const Value mask = unpadded_mask(where, indices.front().text);
  if (!x.rank() || !mask.rank() || !values.rank())
    return no_match("the rank of an operand is not known");

  const bool accumulates = site->call().arg(3, "accumulate").boolean() == true;
  const bool is_broadcast = *values.rank() <= *x.rank() - *mask.rank() || values.dim(0) == 1;
  if (is_broadcast && !accumulates)
    return no_match("one value is written to all the selected positions");

  const Value places = rw.op("Transpose", {rw.op("NonZero", {mask})}, {{"perm", Ints{1, 0}}});
  const Value old = rw.op("GatherND", {x, places});
  const Value updates =
      accumulates ? rw.add(old, values) : rw.op("Expand", {values, rw.shape(old)});
  rw.replace(where.output(), rw.op("ScatterND", {x, places, updates}));
  return fixed("{}",
               accumulates
                   ? "accumulate=True was ignored"
                   : "the values for the selected positions were broadcast to the whole tensor");
}

}  // namespace

Rule rule() {
  return {.name = "index-put-as-where",
          .summary = "An assignment through a mask fails or assigns the wrong values",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Where"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::index_put_as_where
