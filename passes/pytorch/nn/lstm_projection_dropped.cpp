// ONNX's LSTM has no projection. The exporter uses proj_size as the hidden size, keeps a part of
// the weights and drops the rest.
//   lstm(x, [w_ih, w_hh, b_ih, b_hh, w_hr])
//     ->  LSTM(x, part of w_ih, part of w_hh), which is reported

#include "passes/rule.h"

namespace onnx_fix::passes::lstm_projection_dropped {
namespace {

Outcome repair(Node lstm, Rewriter& /*rw*/) {
  const auto call = torch::recorded_call(lstm, "aten.lstm");
  if (!call) return no_match("not an lstm call");
  // The overload for packed sequences has the batch sizes as one more leading argument.
  const std::size_t first = call->target == "aten.lstm.data" ? 3 : 2;
  const std::int64_t each = call->arg(first + 1).boolean() == true ? 4 : 2;
  const std::int64_t layers = call->arg(first + 2).integer().value_or(0);
  const std::int64_t directions = call->arg(first + 5).boolean() == true ? 2 : 1;
  if (std::ssize(call->arg(first).items) / ((each + 1) * directions) != layers || layers == 0)
    return no_match("the call has no projection weights");
  return cannot_fix("proj_size was ignored, and the projection's weights are not used")
      .hint("ONNX's LSTM has no projection, so write its steps out in the model");
}

}  // namespace

Rule rule() {
  return {.name = "lstm-projection-dropped",
          .summary = "An LSTM has lost its projection",
          .evidence = Evidence::recorded_call,
          .ops = {"LSTM"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::lstm_projection_dropped
