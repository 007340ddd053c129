// The operators of ai.onnx.ml give float32 whatever they read. skl2onnx treats it as float64.
//   double y = LinearRegressor(x)  ->  double y = Cast<float64>(LinearRegressor(x))

#include "passes/rule.h"
#include "passes/support/meant_type.h"

namespace onnx_fix::passes::ml_result_not_double {
namespace {

bool needs_float32(const Use& use) {
  const Schema* schema = use.node.schema();
  const auto* formal = schema != nullptr ? schema->input(use.position) : nullptr;
  return formal != nullptr && !formal->allows(DType::float64);
}

Outcome repair(Node node, Rewriter& rw) {
  if (node.domain() != "ai.onnx.ml" || node.fault() != nullptr) {
    return no_match("not a valid node of ai.onnx.ml");
  }
  if (rw.opset() == 0) return no_match("the model does not import the operator Cast");
  // A classifier's scores come after its labels.
  const Value result = node.outputs().back();
  if (result.dtype() != DType::float32 || meant_type(result) != DType::float64) {
    return no_match("nothing uses its result as float64");
  }

  const auto uses = result.uses();
  rw.replace(result, rw.cast(result, DType::float64));
  for (const Use& use : uses) {
    if (needs_float32(use)) rw.keep_reading(use, result);
  }
  return fixed("gives float32, and the model uses the result as float64");
}

}  // namespace

Rule rule() {
  return {.name = "ml-result-not-double",
          .summary = "The float32 result of an ai.onnx.ml operator is used as float64",
          .ops = {"LinearClassifier", "LinearRegressor", "Normalizer", "SVMClassifier",
                  "SVMRegressor", "Scaler", "TreeEnsembleClassifier", "TreeEnsembleRegressor"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::ml_result_not_double
