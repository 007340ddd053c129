// linear with a weight of one dimension drops the last axis. Old exports keep it, with size 1.
//   MatMul(x, Unsqueeze(w, 1))  ->  Squeeze(MatMul(x, Unsqueeze(w, 1)), -1)

#include "passes/rule.h"

namespace onnx_fix::passes::linear_vector_weight {
namespace {

/// The optimizer folds the Unsqueeze of a parameter, and a weight of [1, n] then looks the same.
/// With such a weight, though, a matrix input would have become a Gemm, and the traced result has
/// one more axis.
bool has_vector_weight(Node product, const torch::CallSite& site) {
  const Value weight = product.input(1);
  if (weight.rank() != 2 || weight.dim(1) != 1) return false;
  if (const Node unsqueeze = weight.producer(); unsqueeze.is("Unsqueeze"))
    return unsqueeze.input(0).rank() == 1;
  if (!weight.is_stored_constant()) return false;
  const auto traced = site.result().declared_type();
  const auto rank = product.output().rank();
  if (traced && traced->shape && rank == std::ssize(*traced->shape)) return false;
  return product.input(0).rank() == 2 ||
         (traced && traced->shape && rank == std::ssize(*traced->shape) + 1);
}

Outcome repair(Node product, Rewriter& rw) {
  const auto site = torch::CallSite::of(product, "aten.linear");
  if (!site) return no_match("not a linear call");
  // The optimizer may have fused the Squeeze of a newer export with the Reshape that followed it.
  const bool is_inner = torch::name_stem(product.output().name()) == "val" && !site->find("Add");
  if (site->find("Squeeze") || is_inner) return no_match("the call drops the last axis");
  if (!has_vector_weight(product, *site)) return no_match("the weight is a matrix");
  if (site->is_patched())
    return no_match("nodes that were added after the export reshape the result");

  const auto rank = product.output().rank();
  rw.replace(product.output(), rw.squeeze(product.output(), {rank ? *rank - 1 : -1}));
  return fixed("the weight is a vector, and the result kept a last axis of size 1");
}

}  // namespace

Rule rule() {
  return {.name = "linear-vector-weight",
          .summary = "linear with a vector as its weight keeps a last axis of size 1",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"MatMul"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::linear_vector_weight
