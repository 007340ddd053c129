// ONNX's Multinomial always samples with replacement. The k largest log-probabilities after adding
// Gumbel noise are a sample without replacement, in the order drawn.
//   Multinomial<sample_size=k>(x)  ->  the indices of TopK(x - Log(-Log(uniform)), k)

#include "passes/rule.h"

namespace onnx_fix::passes::multinomial_replacement_ignored {
namespace {

Outcome repair(Node draw, Rewriter& rw) {
  const auto call = torch::recorded_call(draw, "aten.multinomial");
  const std::int64_t count = draw.int_attr("sample_size").value_or(1);
  if (!call) return no_match("not a multinomial call");
  if (count <= 1 || call->arg(2, "replacement").boolean() == true)
    return no_match("it draws once, or with replacement");

  const Expr logits = Expr(rw, draw.input(0)).to(DType::float32);
  Attrs seed;
  if (const auto value = draw.float_attr("seed")) seed.push_back({"seed", *value});
  // A draw of exactly 0 would tie with the classes that have no probability.
  const Expr uniform = Max(Op("RandomUniformLike", {logits}, seed), 1e-30);
  const Expr noisy = logits - Log(-Log(uniform));
  const Node top = rw.node("TopK", {noisy, rw.ints({count})}, {{"axis", std::int64_t{1}}}, 2);
  rw.replace(draw.output(),
             rw.cast(top.output(1), dtype_from_onnx(draw.int_attr("dtype").value_or(6))));
  return fixed("replacement=False was ignored: an index could be drawn twice");
}

}  // namespace

Rule rule() {
  return {.name = "multinomial-replacement-ignored",
          .summary = "Sampling without replacement can draw an index twice",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Multinomial"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::multinomial_replacement_ignored
