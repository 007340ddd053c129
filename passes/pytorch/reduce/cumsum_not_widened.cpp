// PyTorch counts a cumsum of integers in int64. The TorchScript exporter keeps the input's type.
//   CumSum(x)  ->  CumSum(Cast<int64>(x))

#include "lib/provenance/exporter.h"
#include "lib/rewrite/retype.h"
#include "lib/rewrite/rule.h"

namespace onnx_fix::passes::cumsum_not_widened {
namespace {

Outcome repair(Node sum, Rewriter& rw) {
  const Value x = sum.input(0);
  const DType dtype = x.dtype();
  if (!is_integer(dtype) || bit_width(dtype) == 64)
    return no_match("its input is not a narrow integer");
  if (!torch::may_be_from_torchscript(sum) || !sum.is_as_exported())
    return no_match("the TorchScript exporter did not write it");
  // The exporter writes dtype= as a Cast before the node, like a conversion of the user's own.
  const bool may_be_asked = x.producer().is("Cast");
  const Value wide = rw.cast(x, DType::int64);
  if (bit_width(dtype) == 32) {
    if (may_be_asked || !sum.output().is_graph_output() || !sum.graph().is_main())
      return no_match(
          "32 bits give the same numbers, and the model does not return them as PyTorch's result");
    replace_output(rw, sum.output(), rw.copy(sum, {wide}));
    return fixed("returns {} where PyTorch returns int64", dtype);
  }

  // Readers with operands of the narrow type are left to promotion-missing.
  rw.set_input(sum, 0, wide);
  if (!may_be_asked)
    return fixed("counts in {}, which overflows where PyTorch counts in int64", dtype);
  return fixed("counts in {}; unless the call had dtype=, PyTorch counts in int64", dtype)
      .by(Evidence::guess)
      .as(Severity::warning)
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "cumsum-not-widened",
          .summary = "A cumulative sum of narrow integers that is not counted in int64",
          .evidence = Evidence::graph_form,
          .changes_results = true,
          .ops = {"CumSum"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::cumsum_not_widened
