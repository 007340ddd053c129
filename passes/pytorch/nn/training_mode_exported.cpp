// The model was exported in training mode, so its results are random or depend on the batch.
//   Dropout(x, ratio, true)  ->  Dropout(x, ratio, false)
//   BatchNormalization<training_mode=1>(x, ...)  ->  BatchNormalization(x, ...)

#include "passes/rule.h"

namespace onnx_fix::passes::training_mode_exported {
namespace {

bool is_only_multiplied_by_zero(Value value) {
  const Node product = value.only_consumer();
  return product.is("Mul") && (product.input(0).uniform() == 0 || product.input(1).uniform() == 0);
}

Outcome repair_dropout(Node dropout, Rewriter& rw) {
  if (dropout.input(2).ints() != Ints{1})
    return no_match("its training_mode is not a constant true");
  if (dropout.input(1).uniform() == 0) return no_match("its ratio is 0");
  if (is_only_multiplied_by_zero(dropout.output())) return no_match("its result has no effect");
  rw.set_input(dropout, 2, rw.scalar(0, DType::boolean));
  return fixed("drops elements at random, as in training")
      .hint(
          "unless that is meant, call model.eval() before exporting, and pass "
          "training=self.training to F.dropout")
      .unsafe();
}

Outcome repair_batch_norm(Node norm, Rewriter& rw) {
  // Before opset 14 the number of outputs gives the mode.
  const Values outputs = norm.outputs();
  if (norm.int_attr("training_mode") != 1 && (rw.opset() >= 14 || outputs.size() < 2))
    return no_match("it is in inference mode");
  // With track_running_stats=False the exporter fills them from the batch, in eval() too.
  const Node mean = norm.input(3).producer();
  if (mean && !mean.is("Identity")) return no_match("it has no running statistics");
  const bool reads_statistics = std::ranges::any_of(
      outputs | std::views::drop(1),
      [](Value output) { return output.is_graph_output() || !output.uses().empty(); });
  if (reads_statistics)
    return no_match("the model reads the updated statistics, so it is meant for training");

  const Attrs attrs{{"epsilon", norm.float_attr("epsilon").value_or(1e-5F)}};
  rw.replace(norm.output(), rw.op("BatchNormalization", norm.inputs(), attrs));
  return fixed("normalises by the statistics of each batch, as in training")
      .hint("unless that is meant, call model.eval() before exporting")
      .unsafe();
}

Outcome repair(Node node, Rewriter& rw) {
  if (!torch::is_exported(node)) return no_match("PyTorch did not export it");
  return node.is("Dropout") ? repair_dropout(node, rw) : repair_batch_norm(node, rw);
}

}  // namespace

Rule rule() {
  return {.name = "training-mode-exported",
          .summary = "Dropout or batch norm was exported in training mode",
          .severity = Severity::warning,
          .evidence = Evidence::guess,
          .changes_results = true,
          .ops = {"BatchNormalization", "Dropout"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::training_mode_exported
