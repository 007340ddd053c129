#include "passes/pytorch/merged/hidden_arguments.h"

#include <algorithm>
#include <array>

namespace onnx_fix::passes::merged {
namespace {

constexpr auto hidden_arguments = std::to_array<HiddenArgument>({
    {"aten.avg_pool", 6, "divisor_override", Severity::warning, true},
    {"aten.cross_entropy_loss", 5, "label_smoothing", Severity::warning, true},
    {"aten.linalg_vector_norm", 3, "keepdim"},
    {"aten.argmax", 2, "keepdim"},
    {"aten.argmin", 2, "keepdim"},
    {"aten.index_put", 3, "accumulate"},
    {"aten.isclose", 4, "equal_nan"},
    {"aten.elu", 3, "input_scale"},
    // The second call may have tested x.float().
    {"aten.isinf", 0, "operand"},
    {"aten.upsample_", 3, "scale_factor"},
    {"aten._upsample_", 3, "scale_factor"},
    {"aten._native_batch_norm_legit_functional", 5, "training"},
    {"aten._native_batch_norm_legit.", 5, "training"},
    {"aten.native_batch_norm", 5, "training"},
    {"quantized_decomposed.quantize_per_tensor", 3, "quant_min"},
    // The second call's base was truncated too, so that call is certainly wrong.
    {"aten.pow.Scalar", 0, "base", Severity::error},
});

}  // namespace

const HiddenArgument* hidden_argument(const torch::CallHead& head) {
  const auto found = std::ranges::find_if(hidden_arguments, [&](const HiddenArgument& argument) {
    return head.target.starts_with(argument.target);
  });
  return found == hidden_arguments.end() ? nullptr : &*found;
}

const HiddenArgument* passed_hidden_argument(std::string_view text) {
  const HiddenArgument* hidden = hidden_argument(torch::parse_call_head(text));
  const auto call = hidden != nullptr ? torch::parse_call(text) : std::nullopt;
  if (!call) return nullptr;
  const torch::Argument& argument = call->arg(hidden->position, hidden->name);
  const bool is_off = argument.boolean() == false || argument.text == "0.0";
  return argument && !is_off ? hidden : nullptr;
}

}  // namespace onnx_fix::passes::merged
