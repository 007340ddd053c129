// 0 * inf is NaN, so one masked logit anywhere in a column spoils that column's diagonal element.
//   Mul(x, EyeLike(x))  ->  Where(EyeLike(x), x, 0)

#include "passes/rule.h"

namespace onnx_fix::passes::diagonal_by_product {
namespace {

Outcome repair(Node product, Rewriter& rw) {
  const torch::CallHead head = torch::call_head(product);
  if (!head.is("aten.diagonal") && !head.is("aten.diagonal_copy"))
    return no_match("not a diagonal call");
  const Value x = product.input(0);
  const Value eye = calls::behind(calls::behind(product.input(1), "CastLike"), "Cast");
  if (!eye.producer().is("EyeLike") || !is_float(x.dtype()))
    return no_match("not a product of floats with the identity matrix");
  const auto shape = eye.static_shape();
  if (shape && (std::ranges::count(*shape, 0) > 0 || (*shape == Ints{1, 1})))
    return no_match("the matrix has no element off its diagonal");

  rw.replace(product.output(),
             rw.op("Where", {rw.cast(eye, DType::boolean), x, rw.scalar(0, x.dtype())}));
  return fixed("an infinity or NaN off the diagonal turned the diagonal into NaN");
}

}  // namespace

Rule rule() {
  return {.name = "diagonal-by-product",
          .summary = "diagonal turns into NaN if an element off the diagonal is infinite",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Mul"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::diagonal_by_product
