#include "passes/spec/versions/steps.h"

#include <algorithm>
#include <array>

namespace onnx_fix::passes::versions {
namespace {

constexpr std::string_view reductions_but_sum =
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSumSquare";
// They move values of any type, and so get a new definition with each new type.
constexpr std::string_view movers =
    "Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad "
    "QuantizeLinear Reshape Scan Shape Size Squeeze Transpose Unsqueeze";

// The first line that lists an operator at a version applies. Nothing is lowered below opset 11, so
// the steps up to 11 have no `down` function.
constexpr auto step_table = std::to_array<Step>({
    {2, "GlobalLpPool LpPool", norm_order_as_integer},
    {2, "Pad", pad_rename_paddings},
    {2, "Split", split_sizes_to_attribute},
    {3, "GRU"},
    {4, "Concat", concat_state_axis},
    {5, "Reshape", reshape_to_input},
    {6, "Cast", cast_to_numbered_type},
    {6, "Selu", selu_state_coefficients},
    {6, "Tile", tile_every_axis},
    {6,
     "Abs Add BatchNormalization Ceil Clip Div Dropout Elu Exp Floor Gemm HardSigmoid "
     "InstanceNormalization LeakyRelu Log Max Mean Min Mul Neg PRelu Reciprocal Relu Sigmoid Sqrt "
     "Sub Sum Tanh",
     drop_memory_hints},

    {7, "GRU LSTM RNN", drop_memory_hints},
    {7, "PRelu", slopes_along_channels},
    {7, "Upsample", upsample_list_scales},
    {7, "Add And Div Equal Gemm Greater Less Mul Or Pow Sub Xor", broadcast_as_numpy},
    {7, "BatchNormalization Dropout", inference_only},
    {7, "AveragePool"},
    {8, "Max MaxPool Mean Min Sum"},
    {9, "BatchNormalization", batch_norm_without_spatial},
    {9, "Upsample", upsample_to_resize},
    {9, "Cast Constant Flatten Gemm Greater Less MatMul PRelu"},
    {10, "Dropout", inference_only},
    {10, "Slice", slice_to_inputs},
    {10, "TopK", top_k_to_input},
    {10, "Upsample", upsample_to_resize},
    {10, "AveragePool MaxPool"},
    {11, "Clip", clip_to_inputs},
    {11, "ConvTranspose", conv_transpose_with_explicit_pads},
    {11, "Pad", pad_to_inputs},
    {11, "Resize", resize_state_coordinates},
    {11, "Scatter", scatter_to_elements},
    {11, reductions_but_sum},
    {11,
     "ArgMax ArgMin AveragePool Compress Concat Constant Conv DepthToSpace Equal Flatten Gather "
     "Gemm Hardmax If LogSoftmax Loop LpPool MaxPool MaxUnpool NonMaxSuppression OneHot ReduceSum "
     "Scan Slice Softmax Split Squeeze TopK Unsqueeze"},
    {12, "Clip Max Min"},
    {12, "Constant", nullptr, constant_as_tensor},
    {12, "Dropout", dropout_to_input, dropout_to_attribute},
    {12, "Pow", nullptr, pow_with_one_type},
    {12, "ArgMax ArgMin GatherND MaxPool ReduceMax ReduceMin"},
    {13, "DequantizeLinear QuantizeLinear", nullptr, quantize_per_tensor},
    {13, "Hardmax LogSoftmax Softmax", softmax_to_one_axis, softmax_to_trailing_axes},
    {13, "If Loop", nullptr, tensors_only},
    {13, "MeanVarianceNormalization", mean_variance_state_axes},
    {13, "ReduceSum", axes_to_input, reduce_axes_to_attribute},
    {13, "Resize", resize_omit_empty, resize_fill_empty},
    {13, "Split", split_to_input, split_to_attribute},
    {13, "Squeeze Unsqueeze", axes_to_input, squeeze_axes_to_attribute},
    {13, reductions_but_sum},
    {13,
     "Abs Add ArgMax ArgMin Cast Ceil Clip Concat Constant DepthToSpace Div Dropout Equal Erf Exp "
     "Expand Flatten Floor Gather GatherElements GatherND Gemm Greater Identity IsNaN LRN Less Log "
     "MatMul Max Mean Min Mod Mul Neg NegativeLogLikelihoodLoss NonZero "
     "Pad Pow Reciprocal Relu Reshape ScatterElements ScatterND Shape Sigmoid Sign Size Slice "
     "SoftmaxCrossEntropyLoss SpaceToDepth Sqrt Sub Sum Tanh Tile Transpose"},
    {14, "BatchNormalization", inference_only, inference_only},
    {14, "Identity", nullptr, tensors_only},
    {14, "Relu"},
    {14, "Reshape", nullptr, reshape_without_allowzero},
    {14, "Add CumSum Div GRU LSTM Mul RNN Sub"},
    {15, "Shape", nullptr, shape_without_range},
    {15, "BatchNormalization Pow"},
    {16, "Identity If Loop", nullptr, no_optionals},
    {16, "RoiAlign", roi_align_state_coordinates, roi_align_without_coordinates},
    {16, "GreaterOrEqual LeakyRelu LessOrEqual PRelu Scan ScatterElements ScatterND Where"},
    {18, reductions_but_sum, axes_to_input, reduce_axes_to_attribute},
    {18, "OptionalGetElement OptionalHasElement", nullptr, optionals_only},
    {18, "Pad", nullptr, pad_without_axes},
    {18, "Split", split_state_count, split_without_count},
    {18, "LpPool Resize ScatterElements ScatterND"},
    {19, "AveragePool", average_pool_with_whole_windows, average_pool_with_whole_windows},
    {19, "Pad", nullptr, pad_without_wrap},
    {19, "Resize", nullptr, resize_without_symmetric},
    {19,
     "Cast CastLike Constant DequantizeLinear Equal Identity If Loop QuantizeLinear "
     "Reshape Scan Shape Size"},
    {20, "DFT", dft_axis_to_input, dft_axis_to_attribute},
    {20, "GridSample", grid_sample_new_names, grid_sample_old_names},
    {20, "ConstantOfShape IsInf IsNaN ReduceMax ReduceMin"},
    {21, "GroupNormalization", group_norm_per_channel},
    {21, "QLinearMatMul"},
    {21, movers},
    {22, "AveragePool LpPool MaxPool", nullptr, pool_without_skipped_window},
    {22,
     "Acos Acosh Asin Asinh Atan Atanh Bernoulli Conv ConvTranspose Cos Cosh DeformConv Det "
     "Dropout Elu EyeLike GRU GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HardSigmoid "
     "HardSwish InstanceNormalization LSTM LpNormalization MaxRoiPool MaxUnpool Mish "
     "Multinomial NegativeLogLikelihoodLoss RNN RandomNormal RandomNormalLike RandomUniform "
     "RandomUniformLike RoiAlign Round Selu Sin Sinh Softplus Softsign Tan ThresholdedRelu"},
    {23, movers},
    {24, "Attention", attention_broadcast_mask, attention_with_whole_mask},
    {24, "Cast CastLike", cast_of_finite_values, cast_of_finite_values},
    {24, "SplitToSequence TopK"},
    {24, movers},
    {25, "Attention"},
    {25, movers},
    {27, "Range"},
    {28, "BitShift", nullptr, bit_shift_within_width},
    {28, "Mod", nullptr, mod_of_integers},
    {28, "Optional OptionalGetElement OptionalHasElement", nullptr, optionals_of_first_types},
    {28,
     "Cast Celu Compress DepthToSpace DequantizeLinear Einsum OneHot QuantizeLinear ReduceLogSum "
     "ReduceLogSumExp ReverseSequence SpaceToDepth Unique"},
    {29, "GatherND ScatterND", nullptr, indices_as_int64},
    {29, "Gemm", nullptr, gemm_of_matrices},
    {29, "HammingWindow", hamming_state_coefficients, hamming_with_old_coefficients},
    {29, "LinearAttention", nullptr, linear_attention_without_states},
    {29, "MeanVarianceNormalization", nullptr, mean_variance_spelled_out},
    {29, "CausalConvWithState ScatterElements"},
});

bool step_lists(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const auto length = std::min(words.find(' '), words.size());
    if (words.substr(0, length) == word) return true;
    words.remove_prefix(std::min(length + 1, words.size()));
  }
  return false;
}

}  // namespace

const Step* find_step(std::string_view op, int version) {
  for (const Step& step : step_table) {
    if (step.version == version && step_lists(step.ops, op)) return &step;
  }
  return nullptr;
}

}  // namespace onnx_fix::passes::versions
