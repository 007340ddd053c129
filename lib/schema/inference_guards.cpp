#include "lib/schema/inference_guards.h"

#include <onnx/defs/schema.h>
#include <onnx/defs/tensor_proto_util.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <ranges>
#include <string_view>

namespace onnx_fix {
namespace {

// fail_shape_inference names these without their namespace.
using onnx::InferenceContext;
using onnx::InferenceError;

std::optional<int> input_rank(const InferenceContext& context, std::size_t position) {
  if (!onnx::hasInputShape(context, position)) return std::nullopt;
  return onnx::getInputShape(context, position).dim_size();
}

void guard_attention(InferenceContext& context) {
  const auto heads = onnx::getAttribute(context, "kv_num_heads", 1);
  if (heads < 1 && input_rank(context, 0) == 3) {
    fail_shape_inference("its kv_num_heads is ", heads, ", and must be positive");
  }
}

void guard_blocksize(InferenceContext& context) {
  const auto size = onnx::getAttribute(context, "blocksize", 1);
  if (size > INT32_MAX) fail_shape_inference("its blocksize of ", size, " is too large");
}

void guard_einsum(InferenceContext& context) {
  const std::string equation = onnx::getAttribute(context, "equation", "");
  const auto is_label = [](unsigned char letter) { return std::isalpha(letter) != 0; };
  const auto operands = std::string_view(equation).substr(0, equation.find("->"));
  for (const char label : equation.substr(operands.size())) {
    if (!is_label(label) || operands.find(label) != std::string_view::npos) continue;
    fail_shape_inference("its result has the label ", label, ", which no operand has");
  }
  std::optional<std::int64_t> covered;
  std::size_t position = 0;
  for (const auto term : std::views::split(operands, ',')) {
    const auto rank = input_rank(context, position++);
    if (!rank || std::ranges::count(term, '.') == 0) continue;
    const std::int64_t unlabelled = *rank - std::ranges::count_if(term, is_label);
    if (covered && unlabelled > *covered) {
      fail_shape_inference("its ellipsis stands for ", *covered, " dimensions and for ",
                           unlabelled);
    }
    covered = covered.value_or(unlabelled);
  }
}

void guard_gather_nd(InferenceContext& context) {
  const auto batch = onnx::getAttribute(context, "batch_dims", 0);
  const int rank = input_rank(context, 1).value_or(0);
  if (rank == 0) return;
  if (batch < 0 || batch > rank)
    fail_shape_inference("its batch_dims of ", batch, " is out of range");
  const auto depth = onnx::getInputShape(context, 1).dim(rank - 1).dim_value();
  if (depth < -batch || depth > INT32_MAX) {
    fail_shape_inference("its indices address ", depth, " dimensions");
  }
}

void guard_layer_normalization(InferenceContext& context) {
  const auto axis = onnx::getAttribute(context, "axis", -1);
  if (const auto rank = input_rank(context, 0); rank && axis > *rank) {
    fail_shape_inference("axis ", axis, " is out of range for rank ", *rank);
  }
}

void guard_split_to_sequence(InferenceContext& context) {
  const auto* size = input_rank(context, 1) == 0 ? context.getInputData(1) : nullptr;
  if (size == nullptr) return;
  const auto has_zero = [](const auto& sizes) { return std::ranges::count(sizes, 0) > 0; };
  if (size->data_type() == onnx::TensorProto::INT32
          ? has_zero(onnx::ParseData<std::int32_t>(size))
          : has_zero(onnx::ParseData<std::int64_t>(size))) {
    fail_shape_inference("it splits into parts of size 0");
  }
}

struct OperatorGuard {
  std::string_view op;
  void (*check)(InferenceContext&);
};

constexpr auto operator_guards = std::to_array<OperatorGuard>({
    {"Attention", guard_attention},
    {"DepthToSpace", guard_blocksize},
    {"Einsum", guard_einsum},
    {"GatherND", guard_gather_nd},
    {"LayerNormalization", guard_layer_normalization},
    {"SpaceToDepth", guard_blocksize},
    {"SplitToSequence", guard_split_to_sequence},
});

// Inference makes a dimension for each element that a shape is said to have.
void guard_shape_operand(const InferenceContext& context, std::size_t position) {
  constexpr std::int64_t max_rank = 1024;
  if (input_rank(context, position).value_or(0) == 0) return;
  const auto length = onnx::getInputShape(context, position).dim(0).dim_value();
  if (length > max_rank) {
    fail_shape_inference("its shape has ", length, " dimensions, past the limit of ", max_rank);
  }
}

template <class Check>
void check_before_inference(onnx::OpSchema& schema, Check check) {
  schema.TypeAndShapeInferenceFunction(
      [check, infer = schema.GetTypeAndShapeInferenceFunction()](InferenceContext& context) {
        check(context);
        infer(context);
      });
}

}  // namespace

void guard_inference(onnx::OpSchema& schema) {
  if (!schema.has_type_and_shape_inference_function()) return;
  const auto guard = std::ranges::find(operator_guards, schema.Name(), &OperatorGuard::op);
  if (guard != operator_guards.end()) check_before_inference(schema, guard->check);
  for (std::size_t i = 0; i < schema.inputs().size(); ++i) {
    const std::string& name = schema.inputs()[i].GetName();
    if (name.ends_with("shape") || name.starts_with("size") || schema.Name() == "ConstantOfShape") {
      check_before_inference(schema, [i](const auto& context) { guard_shape_operand(context, i); });
    }
  }
}

}  // namespace onnx_fix
