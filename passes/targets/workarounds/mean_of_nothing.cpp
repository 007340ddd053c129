// The mean of no elements is NaN in PyTorch and NumPy, and 0 in ONNX Runtime.
//   ReduceMean(x)  ->  Where(x has no elements, NaN, ReduceMean(x))

#include "passes/rule.h"

#include "passes/support/emptiness.h"

namespace onnx_fix::passes::mean_of_nothing {
namespace {

Outcome repair(Node mean, Rewriter& rw) {
  const Value x = mean.input(0);
  if (!is_float(x.dtype()) || !may_reduce_nothing(mean))
    return no_match("it always averages some floats");
  if (!torch::is_exported(mean) && !rw.profile().names_rule(rw.rule()))
    return no_match("ONNX leaves the result undefined, and PyTorch did not export it");

  rw.replace(mean.output(), reduce_or_else(rw, mean, std::numeric_limits<double>::quiet_NaN()));
  return fixed("{}, and ONNX Runtime then gives 0 instead of NaN",
               is_empty(x) ? "averages no elements" : "averages a selection that may be empty");
}

}  // namespace

Rule rule() {
  return {.name = "mean-of-nothing",
          .summary = "ONNX Runtime gives 0 for the mean or variance of no elements",
          .evidence = Evidence::runtime,
          .changes_results = true,
          .is_workaround = true,
          .ops = {"ReduceMean"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::mean_of_nothing
