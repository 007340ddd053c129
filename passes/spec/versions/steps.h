#pragma once

#include <string_view>

#include "passes/spec/versions/draft.h"

namespace onnx_fix::passes::versions {

using StepFunction = void (*)(Draft&);

/// How to convert a node across the opset at which its operator got a new definition. Going down,
/// the conversion itself drops new attributes that are neutral, and refuses the others, new inputs
/// and new types. So a step that only added those needs no function.
struct Step {
  int version = 0;
  std::string_view ops;  // separated by spaces
  StepFunction up = nullptr;
  StepFunction down = nullptr;
};

/// Null if the table does not list the change. No conversion may cross such a change.
const Step* find_step(std::string_view op, int version);

// steps_early.cpp: the forms before opset 7.
void norm_order_as_integer(Draft& draft);
void pad_rename_paddings(Draft& draft);
void split_sizes_to_attribute(Draft& draft);
void concat_state_axis(Draft& draft);
void reshape_to_input(Draft& draft);
void drop_memory_hints(Draft& draft);
void cast_to_numbered_type(Draft& draft);
void selu_state_coefficients(Draft& draft);
void tile_every_axis(Draft& draft);
void broadcast_as_numpy(Draft& draft);
void slopes_along_channels(Draft& draft);
void upsample_list_scales(Draft& draft);

// steps_operands.cpp: attributes that became inputs.
void axes_to_input(Draft& draft);
void reduce_axes_to_attribute(Draft& draft);
void squeeze_axes_to_attribute(Draft& draft);
void split_to_input(Draft& draft);
void split_to_attribute(Draft& draft);
void slice_to_inputs(Draft& draft);
void top_k_to_input(Draft& draft);
void clip_to_inputs(Draft& draft);
void pad_to_inputs(Draft& draft);
void dropout_to_input(Draft& draft);
void dropout_to_attribute(Draft& draft);
void dft_axis_to_input(Draft& draft);
void dft_axis_to_attribute(Draft& draft);

// steps_shapes.cpp: how axes, sizes and broadcasting are read.
/// Whether one axis, and all the axes from it on, hold the same elements.
bool is_innermost_axis(Value value, std::int64_t axis);
void softmax_to_one_axis(Draft& draft);
void softmax_to_trailing_axes(Draft& draft);
void split_state_count(Draft& draft);
void split_without_count(Draft& draft);
void shape_without_range(Draft& draft);
void reshape_without_allowzero(Draft& draft);
void pad_without_axes(Draft& draft);
void pad_without_wrap(Draft& draft);
void scatter_to_elements(Draft& draft);
void attention_broadcast_mask(Draft& draft);
void attention_with_whole_mask(Draft& draft);

// steps_images.cpp: resampling, pooling and normalisation.
void upsample_to_resize(Draft& draft);
void resize_state_coordinates(Draft& draft);
void resize_omit_empty(Draft& draft);
void resize_fill_empty(Draft& draft);
void resize_without_symmetric(Draft& draft);
void roi_align_state_coordinates(Draft& draft);
void roi_align_without_coordinates(Draft& draft);
void grid_sample_new_names(Draft& draft);
void grid_sample_old_names(Draft& draft);
void average_pool_with_whole_windows(Draft& draft);
void pool_without_skipped_window(Draft& draft);
void conv_transpose_with_explicit_pads(Draft& draft);
void group_norm_per_channel(Draft& draft);
void mean_variance_state_axes(Draft& draft);
void inference_only(Draft& draft);
void batch_norm_without_spatial(Draft& draft);

// steps_types.cpp: types that older definitions lack.
void tensors_only(Draft& draft);
void no_optionals(Draft& draft);
void optionals_only(Draft& draft);
void constant_as_tensor(Draft& draft);
void pow_with_one_type(Draft& draft);
void quantize_per_tensor(Draft& draft);
void cast_of_finite_values(Draft& draft);
void optionals_of_first_types(Draft& draft);
void indices_as_int64(Draft& draft);

// steps_math.cpp: formulas that gained a case or a coefficient.
void bit_shift_within_width(Draft& draft);
void mod_of_integers(Draft& draft);
void gemm_of_matrices(Draft& draft);
void hamming_state_coefficients(Draft& draft);
void hamming_with_old_coefficients(Draft& draft);
void mean_variance_spelled_out(Draft& draft);
void linear_attention_without_states(Draft& draft);

}  // namespace onnx_fix::passes::versions
