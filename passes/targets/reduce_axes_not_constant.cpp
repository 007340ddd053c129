// TensorRT fixes a reduction's axes when it builds the engine.

#include "lib/rewrite/rule.h"

namespace onnx_fix::passes::reduce_axes_not_constant {
namespace {

Outcome repair(Node reduce, Rewriter& rw) {
  const Value axes = reduce.input(1);
  // TensorRT takes an initializer as a constant even where it could be fed.
  if (!axes || axes.is_stored_constant() || axes.is_initializer()) return no_match();
  const auto known = axes.ints();
  if (!known) {
    return cannot_fix("TensorRT needs constant axes, and these are only known at run time")
        .hint("pass the dimensions as Python integers, and export again");
  }

  rw.set_input(reduce, 1, rw.ints(*known));
  return fixed("TensorRT needs constant axes, and these are computed");
}

}  // namespace

Rule rule() {
  return {.name = "reduce-axes-not-constant",
          .summary = "The axes of a reduction are computed, where TensorRT needs a constant",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .implied_by = {Target::tensorrt},
          .ops = {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
                  "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::reduce_axes_not_constant
