// ONNX Runtime's shortcuts for an empty product skip Gemm's beta, leave a matrix-vector product
// unwritten, and refuse to broadcast against a batch of 0.
//   Gemm<beta>(a, b, c)  ->  Gemm(a, b, c * beta)        MatMul(a, b)  ->  zeros

#include "passes/rule.h"

#include "passes/support/emptiness.h"

namespace onnx_fix::passes::matmul_empty_operand {
namespace {

Outcome repair_gemm(Node gemm, Rewriter& rw) {
  const Value a = gemm.input(0);
  const Value b = gemm.input(1);
  const Value c = gemm.input(2);
  const float beta = gemm.float_attr("beta").value_or(1);
  if (!c || beta == 0 || beta == 1 || c.dtype() == DType::unknown)
    return no_match("it has no beta that could be skipped");
  const auto from_a = a.dim(gemm.int_attr("transA") == 1 ? 0 : 1);
  const auto inner = from_a ? from_a : b.dim(gemm.int_attr("transB") == 1 ? 1 : 0);
  if (inner.value_or(0) != 0 || (!may_be_empty(a) && !may_be_empty(b)))
    return no_match("its inner size cannot be 0");

  rw.set_input(gemm, 2, rw.mul(c, rw.scalar(beta, c.dtype())));
  rw.remove_attr(gemm, "beta");
  return fixed("ONNX Runtime ignores beta={} when the inner dimension is 0", beta);
}

Outcome repair_matmul(Node matmul, Rewriter& rw) {
  if (std::ranges::none_of(matmul.inputs(), is_empty)) return no_match("no operand is empty");
  const auto a = matmul.input(0).static_shape();
  const auto b = matmul.input(1).static_shape();
  const auto result = matmul.output().static_shape();
  if (!a || !b || !result) return no_match("its shapes are not fixed");
  const auto batch = [](Ints shape) {
    shape.resize(std::max<std::size_t>(shape.size(), 2) - 2);
    return shape;
  };
  const bool by_vector = b->size() == 1 && a->size() > 1;
  const bool broadcasts = b->size() > 2 && batch(*a) != batch(*b);
  if (!by_vector && !broadcasts) return no_match("the runtime gets this empty product right");

  rw.replace(matmul.output(), rw.full(rw.ints(*result), 0, matmul.output().dtype()));
  return fixed("ONNX Runtime cannot be relied on for the empty product of {} and {}",
               matmul.input(0).type(), matmul.input(1).type());
}

Outcome repair(Node node, Rewriter& rw) {
  return (node.is("Gemm") ? repair_gemm(node, rw) : repair_matmul(node, rw));
}

}  // namespace

Rule rule() {
  return {.name = "matmul-empty-operand",
          .summary = "ONNX Runtime gets a Gemm or MatMul with an empty operand wrong",
          .evidence = Evidence::runtime,
          .changes_results = true,
          .is_workaround = true,
          .ops = {"Gemm", "MatMul"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::matmul_empty_operand
