// PyTorch counts a cumsum of integers in int64. The TorchScript exporter keeps the input's type.
//   CumSum(x)  ->  CumSum(Cast<int64>(x))

#include "passes/rule.h"

namespace onnx_fix::passes::cumsum_not_widened {
namespace {

/// Before opset 14 the exporter widens narrow integers for arithmetic, and casts the result back.
bool is_narrowed_again(Value counts, DType narrow) {
  return std::ranges::any_of(counts.uses(), [&](const Use& use) {
    const Node back = use.node.output().only_consumer().output().only_consumer();
    return use.node.is("Cast") && back.is("Cast") && back.output().dtype() == narrow;
  });
}

Outcome repair(Node sum, Rewriter& rw) {
  // What is reported here must still be reported once another rule has made the node valid.
  const Node widening = sum.input(0).producer();
  const bool is_widened = widening.is("Cast") && widening.role() != Role::original;
  const Value x = is_widened ? widening.input(0) : sum.input(0);
  const DType dtype = x.dtype();
  if (!is_integer(dtype) || bit_width(dtype) == 64)
    return no_match("its input is not a narrow integer");
  if (!torch::may_be_from_torchscript(sum) || !sum.is_as_exported())
    return no_match("the TorchScript exporter did not write it");
  // The exporter writes dtype= as a Cast before the node, like a conversion of the user's own.
  const bool may_have_dtype = x.producer().is("Cast");
  const Value wide = rw.cast(x, DType::int64);
  if (bit_width(dtype) == 32) {
    if (is_widened) return no_match("another rule has widened it");
    if (may_have_dtype || !sum.output().is_graph_output() || !sum.graph().is_main())
      return no_match(
          "32 bits give the same numbers, and the model does not return them as PyTorch's result");
    replace_output(rw, sum.output(), rw.copy(sum, {wide}));
    return fixed("returns {}; that is right for cumsum_(), and cumsum() returns int64", dtype)
        .by(Evidence::guess)
        .as(Severity::warning)
        .unsafe();
  }

  if (!may_have_dtype && is_narrowed_again(sum.output(), dtype)) {
    return cannot_fix(
               "counts in {} where PyTorch counts in int64, and what follows is cast back to that "
               "type",
               dtype)
        .hint("call long() before cumsum(), and export again");
  }
  if (sum.input(0).dtype() == DType::int64) return no_match("it counts in int64");
  // Consumers with operands of the narrow type are left to promotion-missing.
  rw.set_input(sum, 0, wide);
  if (!may_have_dtype)
    return fixed("counts in {}, which overflows where PyTorch counts in int64", dtype);
  return fixed("counts in {}; unless the call had dtype=, PyTorch counts in int64", dtype)
      .by(Evidence::guess)
      .as(Severity::warning)
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "cumsum-not-widened",
          .summary = "A cumulative sum of narrow integers is not computed in int64",
          .evidence = Evidence::graph_form,
          .changes_results = true,
          .ops = {"CumSum"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::cumsum_not_widened
