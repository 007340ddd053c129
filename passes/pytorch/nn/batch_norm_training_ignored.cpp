// With training=True PyTorch normalises by the batch's own mean and variance. The exporter always
// writes the inference form.
//   BatchNormalization(x, w, b, running_mean, running_var)
//     ->  BatchNormalization(x, w, b, mean(x), var(x))

#include "passes/rule.h"

#include "lib/provenance/signature.h"
#include "passes/pytorch/nn/batch_norm_call.h"

namespace onnx_fix::passes::batch_norm_training_ignored {
namespace {

using namespace pattern;

constexpr std::string_view use_eval =
    "call model.eval() before exporting, unless batch statistics are wanted";

/// A graph's output may be called anything, and then the signature has its FX name.
std::string_view fx_name(Value result) {
  const std::string_view recorded = torch::output_name(result);
  return recorded.empty() ? result.name() : recorded;
}

/// Besides the normalised tensor, native_batch_norm returns the mean and the inverse deviation that
/// it used. The optimizer rebuilds the Identity that returns the mean, without its recorded call.
Values returned_statistics(const torch::CallSite& site, Node norm) {
  Values values = site.results();
  std::erase(values, norm.output());
  for (const Use& use : norm.input(3).uses()) {
    if (use.node.is("Identity") && use.node.graph() == norm.graph() &&
        !torch::call_head(use.node) && fx_name(use.node.output()).starts_with("getitem")) {
      values.push_back(use.node.output());
    }
  }
  return values;
}

Outcome repair(Node norm, Rewriter& rw) {
  if (!calls::is_training_batch_norm(norm))
    return no_match("not a batch norm call with training=True");
  if (!norm.is("BatchNormalization")) {
    return cannot_fix(
               "a batch norm in training mode was folded into this node with its running "
               "statistics, and its weights are gone")
        .hint("call model.eval() before exporting, or export with optimize=False");
  }
  // Without running statistics the exporter does compute the batch's.
  const Value input = norm.input(0);
  const Value running_mean = norm.input(3);
  if (norm.int_attr("training_mode") == 1 || !norm.input(4) ||
      match(running_mean, maybe("Squeeze", op("ReduceMean", same(input))))) {
    return no_match("it uses the batch's statistics");
  }
  const auto site = torch::CallSite::of(norm);
  if (!site || site->find("ReduceMean"))
    return no_match("the call computes the batch's statistics");
  const auto rank = norm.input(0).rank();
  const DType dtype = norm.input(0).dtype();
  if (!rank || *rank < 2 || !is_float(dtype)) {
    return cannot_fix("training=True was ignored, and the input's rank or type is not known");
  }

  Ints axes{0};
  for (std::int64_t axis = 2; axis < *rank; ++axis) axes.push_back(axis);
  const Value x = formulas::widened(rw, norm.input(0));
  const calls::Moments batch = calls::moments(rw, x, axes);
  const Value mean = rw.flatten(batch.mean);
  const Value variance = rw.flatten(batch.variance);
  const Value y = rw.copy(norm, {x, rw.cast(norm.input(1), x.dtype()),
                                 rw.cast(norm.input(2), x.dtype()), mean, variance});
  rw.replace(norm.output(), rw.cast(y, dtype));

  for (const Value result : returned_statistics(*site, norm)) {
    const Value source = calls::behind(calls::behind(result, "Identity"), "Cast");
    const DType stored = result.dtype() == DType::unknown ? DType::float32 : result.dtype();
    if (torch::is_mutation(result.graph(), fx_name(result))) {
      return cannot_fix(
                 "training=True was ignored, and the model reads the updated running statistics")
          .hint(std::string(use_eval));
    }
    if (source == running_mean || result.producer().input(0) == running_mean) {
      rw.replace(result, rw.cast(mean, stored));
    } else if (source.producer().is("Div")) {
      rw.replace(result, rw.cast(calls::inverse_deviation(rw, variance, norm), stored));
    }
  }
  return fixed("training=True was ignored: the running statistics were used instead of the batch's")
      .hint(std::string(use_eval));
}

}  // namespace

Rule rule() {
  return {.name = "batch-norm-training-ignored",
          .summary = "A batch norm in training mode uses the running statistics",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"BatchNormalization", "Conv", "ConvTranspose", "Gemm"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::batch_norm_training_ignored
