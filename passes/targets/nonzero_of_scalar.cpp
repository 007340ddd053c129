// NonZero gives one row a dimension, so none for a scalar. ONNX Runtime gives one.

#include "lib/rewrite/rule.h"

namespace onnx_fix::passes::nonzero_of_scalar {
namespace {

Outcome repair(Node nonzero, Rewriter& rw) {
  if (nonzero.input(0).rank() != 0) return no_match();

  const Value one_row = rw.copy(nonzero, {rw.reshape(nonzero.input(0), rw.ints({1}))});
  rw.replace(nonzero.output(), rw.slice(one_row, rw.ints({0}), rw.ints({0}), {0}));
  return fixed("ONNX Runtime gives a scalar one coordinate, where it has none")
      .only_for(Target::onnxruntime);
}

}  // namespace

Rule rule() {
  return {.name = "nonzero-of-scalar",
          .summary = "ONNX Runtime gives NonZero of a scalar the wrong shape",
          .evidence = Evidence::runtime,
          .changes_results = true,
          .ops = {"NonZero"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::nonzero_of_scalar
