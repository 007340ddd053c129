// Outside training, PyTorch's CPU batch norm saves no statistics: its second and third results
// are empty. The exporter fills them from the running statistics, as CUDA does.
//   y, running_mean, 1 / Sqrt(running_var + eps)  ->  y, [], []

#include "passes/rule.h"

#include "passes/pytorch/nn/batch_norm_call.h"
#include "passes/support/emptiness.h"

namespace onnx_fix::passes::batch_norm_saved_statistics {
namespace {

bool is_inference(Node norm) {
  const torch::CallHead head = torch::call_head(norm);
  return head.is("aten._native_batch_norm_legit_no_training") ||
         (head.is("aten._native_batch_norm_legit_functional") &&
          !calls::is_training_batch_norm(norm));
}

// With dynamic shapes the optimizer copies the empty shape back to the input that it returns.
bool has_misdeclared_mean(Node norm) {
  return norm.input(3).is_graph_input() && is_empty(norm.input(3)) && !is_empty(norm.input(4));
}

/// Whether a graph output is the saved mean or inverse deviation of `norm`.
bool is_saved_by(Node norm, Value output) {
  const Node producer = output.producer();
  if (output.rank() != 1 || !output.uses().empty()) return false;
  const bool is_filled =
      !is_empty(output) || (has_misdeclared_mean(norm) && producer.is_as_exported());
  // The exporter's optimizer leaves an Identity, with no call, where an input is returned.
  return (torch::same_call(producer, norm) && is_filled) ||
         (producer.is("Identity") && producer.input(0) == norm.input(3) &&
          declared_empty_shape(output));
}

Outcome repair(Node norm, Rewriter& rw) {
  if (!is_inference(norm)) return no_match("not a batch norm call outside training");
  Values saved = norm.graph().outputs();
  std::erase_if(saved, [&](Value output) { return !is_saved_by(norm, output); });
  // Only the declared shape tells on which device the model was traced.
  if (std::ranges::none_of(saved, [](Value v) { return declared_empty_shape(v).has_value(); })) {
    return no_match("no saved statistic is declared empty");
  }
  // They have the type of the parameters.
  const DType dtype = norm.input(3).dtype();
  if (dtype == DType::unknown) return no_match("the type of the statistics is not known");

  std::string redeclared;
  for (const Value output : saved) {
    // The rewriter corrects a declared shape only if the old type proves it wrong, so do it here.
    if (declared_shape(output) && !declared_empty_shape(output) && !output.static_shape()) {
      const Type empty{.kind = Type::Kind::tensor, .shape = Shape{Dim{.size = 0}}};
      rw.declare(output, empty);
      redeclared += fmt::format("; the output \"{}\" is now empty", output.name());
    }
    const bool converted_by_user = norm.input(3).producer().is("Cast");
    rw.replace(output,
               rw.constant({.dtype = converted_by_user ? output.dtype() : dtype, .dims = {0}}));
  }
  const Value mean = norm.input(3);
  const bool is_misdeclared = has_misdeclared_mean(norm);
  if (is_misdeclared) {
    Type type = norm.input(4).type();
    type.dtype = dtype;
    rw.declare(mean, type);
  }
  return fixed("returns running statistics where PyTorch returns empty tensors{}{}",
               is_misdeclared ? ", and declares the running mean empty" : "", redeclared);
}

}  // namespace

Rule rule() {
  return {.name = "batch-norm-saved-statistics",
          .summary = "A batch norm outside training returns statistics that PyTorch leaves empty",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"BatchNormalization"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::batch_norm_saved_statistics
