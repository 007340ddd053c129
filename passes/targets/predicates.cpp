#include "passes/targets/predicates.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "lib/sizes/sizes.h"
#include "passes/lowerings/counted_sizes.h"
#include "passes/lowerings/forms.h"
#include "passes/lowerings/windows.h"
#include "passes/support/scatter/scatter.h"

namespace onnx_fix::passes {
namespace {

/// x * Sigmoid(x) and x * Sigmoid(c * x) become QuickGelu, which has no float64 kernel.
bool becomes_quick_gelu(Node sigmoid) {
  if (!sigmoid.is("Sigmoid") || sigmoid.output().dtype() != DType::float64) return false;
  const Node product = sigmoid.output().only_consumer();
  if (!product.is("Mul")) return false;
  const Value x = product.input(product.input(0) == sigmoid.output() ? 1 : 0);
  const Node scaling = sigmoid.input(0).producer();
  return sigmoid.input(0) == x ||
         (scaling.is("Mul") && (scaling.input(0) == x || scaling.input(1) == x));
}

/// The fusion of Relu into Clip throws on a constant lower bound of these types.
bool merges_into_clip(Node relu) {
  if (!relu.is("Relu")) return false;
  const DType dtype = relu.output().dtype();
  const Node clip = relu.output().only_consumer();
  return (dtype == DType::float64 || dtype == DType::int32 || dtype == DType::int8) &&
         clip.is("Clip") && clip.input(0) == relu.output() && clip.input(1).constant();
}

/// Whether another reader may get the input from the same register of a fused kernel. A float32
/// input of the graph is loaded for each reader, and so is the result of a Softmax.
bool input_shares_register(Node node) {
  const Value x = node.input(0);
  const bool is_loaded = !x.producer() || x.producer().is("Softmax");
  return !x.only_consumer() && !(is_loaded && x.dtype() == DType::float32);
}

bool is_dilated(Node node) {
  return std::ranges::any_of(node.ints_attr("dilations").value_or(Ints{}),
                             [](auto dilation) { return dilation > 1; });
}

bool has_negative_pads(Node pad) {
  return std::ranges::any_of(pad.input(1).ints().value_or(Ints{}),
                             [](auto size) { return size < 0; });
}

bool has_fractional_scales(Node resize) {
  return std::ranges::any_of(resize.input(2).constant().value_or(Tensor{}).reals,
                             [](double scale) { return scale != std::floor(scale); }) &&
         !resize.input(3);
}

bool has_empty_input(Node node) {
  // An empty list of axes, or the shape of a scalar, is no data.
  const Values inputs = node.is("Concat") ? node.inputs() : Values{node.input(0)};
  return std::ranges::any_of(inputs, [](Value input) {
    return std::ranges::count(input.static_shape().value_or(Ints{}), 0) > 0;
  });
}

bool has_longer_indices(Node scatter) {
  const auto axis = scatter.int_attr("axis").value_or(0);
  const auto slots = scatter.input(0).dim(axis);
  return slots && scatter.input(1).dim(axis) > slots;
}

/// The last input, if it is a list of sizes that the model's data decide.
bool has_sizes_from_data(Node node) {
  if (node.input_count() == 0 || (node.is("Split") && !node.input(1))) return false;
  const Value list = node.input(node.input_count() - 1);
  if (list.constant() || list.is_initializer()) return false;
  const sizes::Fact& fact = sizes::of(node.graph().model()).fact(list);
  return fact.dims && fact.source == sizes::Source::data;
}

/// Whether a Cast makes an int64 that gets to an output of the model in that type.
bool casts_to_int64_output(Node cast) {
  if (cast.output().dtype() != DType::int64 || cast.input(0).dtype() == DType::int64) return false;
  // The search is cut short, so that time stays linear.
  constexpr std::size_t most_values = 64;
  std::set<const ValueData*> seen;
  for (Values open{cast.output()}; !open.empty() && seen.size() < most_values;) {
    const Value value = open.back();
    open.pop_back();
    if (value.dtype() != DType::int64 || !seen.insert(value.data()).second) continue;
    if (value.is_graph_output()) return true;
    for (const Use& use : value.uses()) open.push_back(use.node.output());
  }
  return false;
}

/// A Cast from a type that the runtime lacks, or one to it that leaves the graph.
bool casts_bfloat16(Node cast) {
  return cast.input(0).dtype() == DType::bfloat16 ||
         (cast.output().dtype() == DType::bfloat16 && cast.output().is_graph_output());
}

bool casts_inner_uint8(Node cast) {
  return cast.input(0).dtype() == DType::uint8 && cast.input(0).producer().is("Cast");
}

bool casts_to_bfloat16_and_back(Node cast) {
  const Node first = cast.input(0).producer();
  return cast.input(0).dtype() == DType::bfloat16 && first.is("Cast") &&
         first.input(0).dtype() == DType::float32 && cast.output().is_graph_output();
}

bool casts_rare_integer(Node cast) {
  return std::ranges::any_of(Values{cast.input(0), cast.output()}, [](Value value) {
    const DType dtype = value.dtype();
    return dtype == DType::int16 || (is_unsigned(dtype) && bit_width(dtype) > 8);
  });
}

bool has_several_dynamic_sizes(Node node) {
  return std::ranges::count_if(node.input(0).type().shape.value_or(Shape{}),
                               [](const Dim& dim) { return !dim.size; }) > 1;
}

bool squeezes_dynamic_size(Node squeeze) {
  const Value x = squeeze.input(0);
  return x.rank() && std::ranges::any_of(squeeze.axes().value_or(Ints{}),
                                         [&](auto axis) { return !x.dim(axis); });
}

bool has_feedable_axes(Node node) {
  return node.input(1).is_initializer() && !node.input(1).is_stored_constant();
}

bool has_window(Node attention) {
  return attention.int_attr("left_window_size").value_or(-1) >= 0 ||
         attention.int_attr("right_window_size").value_or(-1) >= 0;
}

bool is_length_fed(Node reshape) {
  const Value shape = reshape.input(1);
  return shape.is_graph_input() && shape.graph().is_main() && !shape.dim(0);
}

bool is_second_input_unknown(Node node) {
  return node.input(1) && !node.input(1).constant() && !node.input(1).is_initializer();
}

}  // namespace

std::map<std::string_view, bool (*)(Node)> limit_predicates() {
  return {
      {"axes-are-known", [](Node node) { return node.axes().has_value(); }},
      {"axes-can-be-fed", has_feedable_axes},
      {"becomes-quick-gelu", becomes_quick_gelu},
      {"bfloat16", [](Node node) { return node.input(0).dtype() == DType::bfloat16; }},
      {"casts-bfloat16", casts_bfloat16},
      {"casts-inner-uint8", casts_inner_uint8},
      {"casts-rare-integer", casts_rare_integer},
      {"casts-to-bfloat16-and-back", casts_to_bfloat16_and_back},
      {"casts-to-int64-output", casts_to_int64_output},
      {"condition-is-known", [](Node node) { return node.input(0).ints().has_value(); }},
      {"count-is-not-known", [](Node node) { return !node.input(0).constant(); }},
      {"counts-up-to-size", lowerings::counts_up_to_size},
      {"dilated", is_dilated},
      {"empty-input", has_empty_input},
      {"float16", [](Node node) { return node.input(0).dtype() == DType::float16; }},
      {"float64", [](Node node) { return node.input(0).dtype() == DType::float64; }},
      {"further-outputs", [](Node node) { return node.outputs().size() > 1; }},
      {"indices-are-longer", has_longer_indices},
      {"input-shares-register", input_shares_register},
      {"k-is-over-3840", [](Node node) { return node.input(1).uniform() > 3840; }},
      {"length-is-fed", is_length_fed},
      {"mask-has-one-row", lowerings::mask_has_one_row},
      {"merges-into-clip", merges_into_clip},
      {"multiplies-by-size",
       [](Node node) { return lowerings::position_of_size_factor(node).has_value(); }},
      {"nearest-is-misplaced", lowerings::is_misplaced_by_rounding},
      {"output-shape-is-written", [](Node node) { return node.has_attr("output_shape"); }},
      {"pads-are-negative", has_negative_pads},
      {"peepholes", [](Node node) { return node.input(7) && node.input(7).uniform() != 0; }},
      {"reads-sequence-map", [](Node node) { return node.input(0).producer().is("SequenceMap"); }},
      {"reduction-is-written", [](Node node) { return node.has_attr("reduction"); }},
      {"result-is-scalar", [](Node node) { return node.output().rank() == 0; }},
      {"scales-are-fractions", has_fractional_scales},
      {"second-input-is-not-known", is_second_input_unknown},
      {"second-input-is-vector", [](Node node) { return node.input(1).rank() == 1; }},
      {"several-sizes-are-dynamic", has_several_dynamic_sizes},
      {"sizes-come-from-data", has_sizes_from_data},
      {"squeezes-dynamic-size", squeezes_dynamic_size},
      {"targets-may-repeat", [](Node node) { return !scatter::has_unique_targets(node); }},
      {"types-differ", [](Node node) { return node.input(0).dtype() != node.input(1).dtype(); }},
      {"value-is-missing", [](Node node) { return !node.has_attr("value"); }},
      {"window", has_window},
  };
}

}  // namespace onnx_fix::passes
