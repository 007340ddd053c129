#include "passes/targets/predicates.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <functional>
#include <ranges>
#include <set>

#include "lib/sizes/sizes.h"
#include "passes/lowerings/counted_sizes.h"
#include "passes/lowerings/forms.h"
#include "passes/lowerings/positions.h"
#include "passes/lowerings/resize.h"
#include "passes/lowerings/unrolling.h"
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

bool has_window(Node attention) {
  return attention.int_attr("left_window_size").value_or(-1) >= 0 ||
         attention.int_attr("right_window_size").value_or(-1) >= 0;
}

bool is_length_fed(Node reshape) {
  const Value shape = reshape.input(1);
  return shape.is_graph_input() && shape.graph().is_main() && !shape.dim(0);
}

bool has_unlike_branches(Node node) {
  const auto shapes_differ = [](Value a, Value b) { return contradicts(a.type(), b.type()); };
  return !std::ranges::equal(node.subgraph("then_branch").outputs(),
                             node.subgraph("else_branch").outputs(), std::not_fn(shapes_differ));
}

bool takes_diagonal(Node einsum) {
  const std::string equation = einsum.string_attr("equation").value_or("");
  std::string term;
  for (const char label : equation.substr(0, equation.find('-'))) {
    if (label == ',') term.clear();
    if (std::isalpha(static_cast<unsigned char>(label)) == 0) continue;
    if (term.find(label) != std::string::npos) return true;
    term += label;
  }
  return false;
}

bool has_pads_as_large_as_kernel(Node pool) {
  const Ints kernel = pool.ints_attr("kernel_shape").value_or(Ints{});
  const Ints pads = pool.ints_attr("pads").value_or(Ints{});
  for (std::size_t i = 0; i < pads.size() && !kernel.empty(); ++i) {
    if (pads[i] >= kernel[i % kernel.size()]) return true;
  }
  return false;
}

}  // namespace

std::map<std::string_view, Predicate> limit_predicates() {
  return {
      {"axes-are-unsorted",
       {[](Node node) { return !std::ranges::is_sorted(node.axes().value_or(Ints{})); },
        "its axes are not in order"}},
      {"becomes-quick-gelu", {becomes_quick_gelu, "it is a part of a SiLU"}},
      {"branches-differ", {has_unlike_branches, "its branches differ in shape"}},
      {"casts-bfloat16", {casts_bfloat16, "it reads or returns bfloat16"}},
      {"casts-rare-integer", {casts_rare_integer, "it casts int16 or a wide unsigned type"}},
      {"casts-to-bfloat16-and-back", {casts_to_bfloat16_and_back, "it only rounds to bfloat16"}},
      {"casts-to-int64-output", {casts_to_int64_output, "its int64 reaches an output"}},
      {"condition-is-known",
       {[](Node node) { return lowerings::known_condition(node.input(0)).has_value(); },
        "its condition is known"}},
      {"counts-up-to-size", {lowerings::counts_up_to_size, "it counts up to a dynamic size"}},
      {"empty-input", {has_empty_input, "an input is empty"}},
      {"has-several-sequences",
       {[](Node node) { return node.input(0).dim(1) > 1; }, "its batch is larger than 1"}},
      {"image-is-fixed",
       {[](Node node) {
          return node.input(0).dim(1) && node.input(0).dim(2) && node.input(0).dim(3);
        },
        "its image has fixed sizes"}},
      {"indices-are-longer", {has_longer_indices, "its indices are longer than its data"}},
      {"indices-are-narrower",
       {lowerings::has_narrower_indices, "its indices are narrower than its data"}},
      {"indices-may-be-longer",
       {lowerings::may_have_longer_indices, "its indices may be longer than its data"}},
      {"indices-may-be-negative",
       {lowerings::may_have_negative_indices, "its indices may be negative"}},
      {"input-shares-register", {input_shares_register, "its input has other readers"}},
      {"inputs-are-one",
       {[](Node node) { return node.input(0) == node.input(1); }, "its two inputs are one value"}},
      {"length-is-fed", {is_length_fed, "the length of its shape is not fixed"}},
      {"mask-has-one-row", {lowerings::mask_has_one_row, "its mask has one row"}},
      {"merges-into-clip", {merges_into_clip, "a Clip follows"}},
      {"multiplies-by-size",
       {[](Node node) { return lowerings::position_of_size_factor(node).has_value(); },
        "a factor is a dynamic size"}},
      {"nearest-is-misplaced",
       {lowerings::is_misplaced_by_rounding, "rounding misplaces its pixels"}},
      {"negative-axis", {lowerings::has_negative_axis, "an axis is negative"}},
      {"pads-reach-kernel", {has_pads_as_large_as_kernel, "its pads are as large as its kernel"}},
      {"peepholes",
       {[](Node node) { return node.input(7) && node.input(7).uniform() != 0; },
        "it has peepholes"}},
      {"resizes-batch-or-channels",
       {lowerings::resizes_batch_or_channels, "it resizes one of the first two axes"}},
      {"scale-is-no-whole-number",
       {lowerings::may_scale_by_fraction, "its scale may be a fraction"}},
      {"scales-are-fractions", {has_fractional_scales, "its scales are given as fractions"}},
      {"second-input-has-higher-rank",
       {[](Node node) {
          return node.input(0).rank() && node.input(1).rank() > node.input(0).rank();
        },
        "its second input has the higher rank"}},
      {"several-sizes-are-dynamic", {has_several_dynamic_sizes, "several sizes are dynamic"}},
      {"sizes-come-from-data", {has_sizes_from_data, "the data decide its sizes"}},
      {"squeezes-dynamic-size", {squeezes_dynamic_size, "it removes an axis of dynamic size"}},
      {"takes-diagonal", {takes_diagonal, "it takes a diagonal"}},
      {"targets-may-repeat",
       {[](Node node) { return !scatter::has_unique_targets(node); }, "its indices may repeat"}},
      {"types-differ",
       {[](Node node) { return node.input(0).dtype() != node.input(1).dtype(); },
        "its inputs differ in type"}},
      {"window", {has_window, "it has a window"}},
  };
}

std::map<std::string_view, std::string_view> limit_shorthands() {
  return {
      {"axes-are-known", R"(operands.axes.source = ["absent", "constant", "known"])"},
      {"axes-can-be-fed", R"(operands.1.source = "feedable")"},
      {"bfloat16", R"(operands.0.type = "bfloat16")"},
      {"casts-inner-uint8", R"(operands.0 = { type = "uint8", producer = "Cast" })"},
      {"count-is-not-known", R"(operands.0.source.not = ["constant", "known"])"},
      {"dilated", "attributes.dilations.above = 1"},
      {"float16", R"(operands.0.type = "float16")"},
      {"float64", R"(operands.0.type = "float64")"},
      {"further-outputs", "outputs.above = 1"},
      {"k-is-over-3840", "operands.1.values.above = 3840"},
      {"output-shape-is-written", "attributes.output_shape.written = true"},
      {"pads-are-negative", "operands.1.values.below = 0"},
      {"reads-sequence-map", R"(operands.0.producer = "SequenceMap")"},
      {"reduction-is-written", "attributes.reduction.written = true"},
      {"result-is-scalar", "operands.output.rank = 0"},
      {"second-input-is-not-known", R"(operands.1.source = ["sizes", "data"])"},
      {"second-input-is-vector", "operands.1.rank = 1"},
      {"value-is-missing", "attributes.value.written = false"},
  };
}

}  // namespace onnx_fix::passes
