// A norm returns its mean and inverse deviation in the input's type. The export gives float32.
//   mean, deviation  ->  Cast(mean), Cast(deviation), computed again for float64

#include "lib/provenance/signature.h"
#include "passes/pytorch/nn/batch_norm_call.h"
#include "passes/rule.h"

namespace onnx_fix::passes::norm_statistics_type {
namespace {

/// Whether the model returns this member of the call's tuple as it is. The exporter's optimizer
/// deletes a `.float()` that follows, and only the signature then tells the two apart.
bool is_returned_as_float(Value value) {
  return value.dtype() == DType::float32 && value.uses().empty() &&
         torch::output_name(value).starts_with("getitem");
}

Outcome describe(DType dtype) {
  if (!is_half(dtype)) return fixed("statistics of a {} input were returned as float32", dtype);
  return fixed(
             "statistics are returned as float32; PyTorch does so on a GPU, but returns {} on the "
             "CPU",
             dtype)
      .unsafe();
}

Outcome repair_layer_norm(Node norm, Rewriter& rw) {
  const Value x = norm.input(0);
  const bool has_mean = is_returned_as_float(norm.output(1));
  const bool has_deviation = is_returned_as_float(norm.output(2));
  if (!has_mean && !has_deviation) return no_match("the model returns no statistic as float32");
  if (!is_float(x.dtype()) || x.dtype() == DType::float32 || norm.input(1).dtype() != x.dtype())
    return no_match("PyTorch returns float32 here too");

  Value mean = norm.output(1);
  Value deviation = norm.output(2);
  const std::int64_t first = norm.int_attr("axis").value_or(-1);
  const auto rank = x.rank();
  if (x.dtype() == DType::float64 && rank && first >= -*rank) {  // the node's own are float32
    Ints axes;
    for (std::int64_t axis = first < 0 ? first + *rank : first; axis < *rank; ++axis)
      axes.push_back(axis);
    const calls::Moments exact = calls::moments(rw, x, axes);
    mean = exact.mean;
    deviation = calls::inverse_deviation(rw, exact.variance, norm);
  }
  if (has_mean) rw.replace(norm.output(1), rw.cast(mean, x.dtype()));
  if (has_deviation) rw.replace(norm.output(2), rw.cast(deviation, x.dtype()));
  return describe(x.dtype());
}

Outcome repair_batch_norm(Node last, Rewriter& rw) {
  const Value statistic = last.output();
  const auto site = is_returned_as_float(statistic) ? torch::CallSite::of(last) : std::nullopt;
  if (!site) return no_match("the model does not return it as a float32 statistic");
  const DType dtype = site->operand(0).dtype();
  const bool is_mixed = site->operand(1).dtype() == DType::float32;
  if (!is_float(dtype) || dtype == DType::float32 || is_mixed)
    return no_match("PyTorch returns float32 here too");
  rw.replace(statistic, rw.cast(calls::behind(statistic, "Cast"), dtype));
  return describe(dtype);
}

Outcome repair(Node node, Rewriter& rw) {
  if (node.is("LayerNormalization")) {
    return torch::call_head(node).is("aten.native_layer_norm")
               ? repair_layer_norm(node, rw)
               : no_match("not a native_layer_norm call");
  }
  return node.output().is_graph_output() && calls::is_training_batch_norm(node)
             ? repair_batch_norm(node, rw)
             : no_match("not a result of a batch norm in training mode");
}

}  // namespace

Rule rule() {
  return {
      .name = "norm-statistics-type",
      .summary =
          "A norm returns its mean and inverse deviation as float32 instead of the input's type",
      .evidence = Evidence::recorded_call,
      .changes_results = true,
      .ops = {"LayerNormalization", "Cast", "Reshape", "Reciprocal"},
      .on_node = repair};
}

}  // namespace onnx_fix::passes::norm_statistics_type
