// The exporter drops the broadcast in `copy_`, so a one-step linspace stays a scalar. The
// annotation still holds the shape that PyTorch traced.
//   scalar  ->  Reshape(scalar, [1, ..., 1])

#include "passes/rule.h"

#include "passes/support/emptiness.h"

namespace onnx_fix::passes::scalar_rank_lost {
namespace {

Outcome repair(Node node, Rewriter& rw) {
  const Value value = node.output();
  if (value.rank() != 0 || !torch::has_traced_shapes(node.graph()))
    return no_match("not a scalar in a graph that PyTorch traced");
  const auto traced = declared_shape(value);
  if (!traced || traced->empty()) return no_match("PyTorch traced a scalar too");
  if (std::ranges::any_of(*traced, [](std::int64_t size) { return size != 1; }))
    return no_match("PyTorch traced more than one element");

  rw.replace(value, rw.reshape(value, rw.ints(*traced)));
  return fixed("gives a scalar where PyTorch has shape {}", *traced);
}

}  // namespace

Rule rule() {
  return {.name = "scalar-rank-lost",
          .summary = "A tensor of one element was exported as a scalar",
          .evidence = Evidence::graph_form,
          .changes_results = true,
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scalar_rank_lost
