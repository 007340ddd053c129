#include "lib/schema/early_inference.h"

#include <onnx/defs/schema.h>
#include <onnx/defs/shape_inference.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace onnx_fix {
namespace {

void pass_on_type(onnx::InferenceContext& context, std::size_t output) {
  const auto* type = context.getInputType(0);
  if (type != nullptr && type->tensor_type().elem_type() != 0)
    onnx::updateOutputElemType(context, output, type->tensor_type().elem_type());
}

void pass_on_shape(onnx::InferenceContext& context) {
  if (onnx::hasInputShape(context, 0)) onnx::propagateShapeFromInputToOutput(context, 0, 0);
}

void set_open_shape(onnx::InferenceContext& context, std::size_t output, int rank) {
  auto& shape = *onnx::getOutputShape(context, output);
  for (int axis = 0; axis < rank; ++axis) shape.add_dim();
}

void infer_same_shape(onnx::InferenceContext& context) {
  pass_on_type(context, 0);
  pass_on_shape(context);
}

void infer_same_rank(onnx::InferenceContext& context) {
  for (std::size_t output = 0; output < context.getNumOutputs(); ++output) {
    pass_on_type(context, output);
    if (onnx::hasInputShape(context, 0))
      set_open_shape(context, output, onnx::getInputShape(context, 0).dim_size());
  }
}

void infer_early_cast(onnx::InferenceContext& context) {
  onnx::TensorProto::DataType to{};
  if (onnx::TensorProto::DataType_Parse(onnx::getAttribute(context, "to", ""), &to))
    onnx::updateOutputElemType(context, 0, to);
  pass_on_shape(context);
}

void infer_early_reshape(onnx::InferenceContext& context) {
  pass_on_type(context, 0);
  if (const auto* shape = context.getAttribute("shape"))
    set_open_shape(context, 0, shape->ints_size());
}

void infer_early_gru(onnx::InferenceContext& context) {
  for (std::size_t output = 0; output < context.getNumOutputs(); ++output) {
    pass_on_type(context, output);
    set_open_shape(context, output, output == 0 ? 4 : 3);
  }
}

}  // namespace

void add_early_inference(onnx::OpSchema& schema) {
  constexpr auto rank_keepers = std::to_array<std::string_view>(
      {"Concat", "Gemm", "GlobalLpPool", "LpPool", "Pad", "Split", "Tile", "Upsample"});
  if (schema.SinceVersion() != 1 || !schema.domain().empty()) return;
  const std::string& op = schema.Name();
  if (std::ranges::count(rank_keepers, op) > 0) {
    schema.TypeAndShapeInferenceFunction(infer_same_rank);
  } else if (op == "Cast") {
    schema.TypeAndShapeInferenceFunction(infer_early_cast);
  } else if (op == "Reshape") {
    schema.TypeAndShapeInferenceFunction(infer_early_reshape);
  } else if (op == "GRU") {
    schema.TypeAndShapeInferenceFunction(infer_early_gru);
  } else if (schema.attributes().contains("consumed_inputs")) {
    schema.TypeAndShapeInferenceFunction(infer_same_shape);
  }
}

}  // namespace onnx_fix
