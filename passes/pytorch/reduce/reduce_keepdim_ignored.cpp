// A reduction over all dimensions flattens its input, and so loses keepdim=True.
//   Reduce(Reshape(x, [-1]))  ->  Reshape(Reduce(Reshape(x, [-1])), [1, ..., 1])

#include "passes/rule.h"

namespace onnx_fix::passes::reduce_keepdim_ignored {
namespace {

/// The position of `dim` in the calls that flatten their input and so lose `keepdim`. That is the
/// next argument.
std::optional<std::size_t> dim_position(const torch::CallHead& head) {
  if (head.is("aten.linalg_vector_norm")) return 2;
  if (head.is("aten.argmax") || head.is("aten.argmin")) return 1;
  return std::nullopt;
}

/// The rank of the call's input. The optimizer merges a view before the call into the call's own
/// Reshape, so the Reshape's operand counts only if it has the recorded name.
std::optional<std::int64_t> input_rank(const torch::CallSite& site) {
  const Value input = site.operand(0);
  if (torch::has_fx_name(input, site.call().arg(0).text) && input.rank()) return input.rank();
  const auto declared = site.result().declared_type();
  if (!declared || !declared->shape) return std::nullopt;
  return std::ssize(*declared->shape);
}

/// torch.prod(x) is a scalar, and ONNX keeps the dimensions unless told not to.
Outcome drop_dimensions(Node product, Rewriter& rw) {
  if (!product.is("ReduceProd") || product.int_attr("keepdims") == 0 ||
      product.output().rank() == 0 || !torch::CallSite::ending_at(product)) {
    return no_match("the product is a scalar");
  }
  rw.replace(product.output(), rw.copy(product, {}, {{"keepdims", std::int64_t{0}}}));
  return fixed("the product of all elements kept its dimensions");
}

Outcome repair(Node last, Rewriter& rw) {
  const torch::CallHead head = torch::call_head(last);
  if (head.target == "aten.prod.default") return drop_dimensions(last, rw);
  const auto dim = dim_position(head);
  const auto site = dim ? torch::CallSite::ending_at(last) : std::nullopt;
  if (!dim || !site) return no_match("not the end of a vector_norm, argmax or argmin call");
  if (site->call().arg(*dim, "dim") || site->call().arg(*dim + 1, "keepdim").boolean() != true) {
    return no_match("the call has a dim, or no keepdim=True");
  }
  const Value result = last.output();
  const auto rank = input_rank(*site);
  if (!rank) return cannot_fix("keepdim=True was ignored, and the input's rank is not known");
  if (result.rank() == rank) return no_match("the result has the right rank");
  if (site->is_patched()) return calls::possibly_patched("keepdim=True was ignored");

  rw.replace(result, rw.op("Reshape", {result, rw.ints(Ints(static_cast<std::size_t>(*rank), 1))}));
  return fixed("keepdim=True was ignored: the result should have rank {}", *rank);
}

}  // namespace

Rule rule() {
  return {.name = "reduce-keepdim-ignored",
          .summary = "A reduction over all dimensions has a result of the wrong rank",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"ReduceL1", "ReduceL2", "ReduceMax", "ReduceMin", "ReduceSum", "ReduceProd",
                  "Pow", "ArgMax", "ArgMin"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::reduce_keepdim_ignored
