#include "passes/sizes/support/hazards.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <numeric>

#include "lib/graph/traits.h"
#include "lib/provenance/source_line.h"
#include "passes/sizes/support/size_formula.h"

namespace onnx_fix::passes {

using sizes::Dims;
using sizes::Size;

namespace {

bool is_one_of(Node node, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, node.op()) > 0;
}

/// Whether the node combines or reorders the entries along an axis of an input, and keeps the axis.
bool works_along(Node node, std::size_t input, std::size_t axis, std::size_t rank,
                 const sizes::Inference& inference) {
  const auto attribute = [&](std::int64_t by_default) {
    return sizes::axis_in(node.int_attr("axis").value_or(by_default), rank).value_or(axis);
  };
  if (node.is("Attention")) return axis > 0;
  if (is_one_of(node, {"GRU", "LSTM", "RNN"}))
    return input != 4 && axis != (node.int_attr("layout") == 1 ? 0U : 1U);
  if (node.is("MatMul")) return axis + (input == 0 || rank == 1 ? 1 : 2) == rank;
  if (input > 0) return false;
  if (is_one_of(node, {"Softmax", "LogSoftmax", "Hardmax"}))
    return node.graph().opset() < 13 ? axis >= attribute(1) : axis == attribute(-1);
  if (is_one_of(node, {"LayerNormalization", "RMSNormalization"})) return axis >= attribute(-1);
  if (is_one_of(node, {"LpNormalization", "TopK"})) return axis == attribute(-1);
  if (is_one_of(node, {"GatherElements", "ScatterElements"})) return axis == attribute(0);
  if (node.op().starts_with("Cum") || node.is("LogCumSumExp")) {
    const auto given = inference.elements(node.input(1));
    return !given || given->size() != 1 || sizes::axis_in(given->front().offset(), rank) == axis;
  }
  if (is_one_of(node, {"Trilu", "EyeLike"})) return axis + 2 >= rank;
  if (node.is("BatchNormalization")) return node.int_attr("training_mode") == 1;
  if (is_one_of(node, {"MeanVarianceNormalization", "DynamicQuantizeLinear", "RoiAlign"}))
    return true;
  const bool has_batch_axis = node.op().find("Conv") != std::string_view::npos ||
                              node.op().ends_with("Pool") || node.op().ends_with("Normalization") ||
                              is_one_of(node, {"LRN", "GridSample", "DFT", "STFT"});
  return has_batch_axis && axis > 0;
}

/// For a size that was 1, the node must process each entry independently and keep them on one axis.
std::string mixing(Node node, const sizes::Inference& inference, const sizes::Atom* symbol) {
  const auto holds = [&](Size size) { return size.depends_on(symbol); };
  Dims incoming;
  const Values inputs = node.inputs();
  for (std::size_t i = 0; i < (node.is("CastLike") ? 1 : inputs.size()); ++i) {
    const Dims dims = inference.dims(inputs[i]).value_or(Dims{});
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      if (!holds(dims[axis])) continue;
      if (works_along(node, i, axis, dims.size(), inference))
        return fmt::format("works along `{}`", symbol->name);
      incoming.push_back(dims[axis]);
    }
  }
  for (const Value output : node.outputs()) {
    if (!output || !inference.dims(output)) continue;
    const Dims& dims = *inference.dims(output);
    const auto count = std::ranges::count_if(dims, holds);
    if (count > 1) return fmt::format("pairs each entry of `{0}` with every other", symbol->name);
    if (incoming.empty()) continue;
    const bool keeps_size =
        count == 1 &&
        (has_trait(node, Trait::reshapes) || is_one_of(node, {"Gather", "GatherND"}) ||
         std::ranges::count(incoming, *std::ranges::find_if(dims, holds)) > 0);
    if (!keeps_size) return fmt::format("works along `{}`", symbol->name);
  }
  return {};
}

/// Whether a number above 1 is a simple function of a dynamic size.
bool is_formula_of(Size size, Size number, const Example& example) {
  return example.varies(size) && number.constant() > 1 &&
         !formulas_giving(static_cast<double>(number.offset()), DType::int64, size, example)
              .empty();
}

/// An adaptive pool over a static size is exported as a plain one whose windows tile it.
bool may_be_computed(Node pool, std::int64_t window, Size size, const Example& example) {
  const bool is_layer = pool.metadata("pkg.torch.onnx.class_hierarchy").find("modules.pooling.") !=
                        std::string_view::npos;
  if (window <= 2 || is_layer || !example.varies(size)) return false;
  const bool tiles = pool.ints_attr("strides") == pool.ints_attr("kernel_shape") &&
                     exact_quotient(example.value_of(size), window);
  return is_formula_of(size, window, example) ||
         (tiles && innermost_code(pool).find("_pool") == std::string::npos);
}

/// A Slice up to a number may have been one up to the size, or to half of it.
std::string literal_bounds(Node slice, const Dims& x, const sizes::Inference& inference,
                           const Example& example) {
  const auto starts = inference.elements(slice.input(1));
  const auto ends = inference.elements(slice.input(2));
  Dims axes(starts.value_or(Dims{}).size());
  std::iota(axes.begin(), axes.end(), 0);
  if (slice.input(3)) axes = inference.elements(slice.input(3)).value_or(Dims{});
  if (!starts || !ends || axes.size() != starts->size() || axes.size() != ends->size())
    return inference.dims(slice.output()) == x ? "" : "has bounds that are not known";
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto axis = sizes::axis_in(axes[i].offset(), x.size());
    if (!axis || !example.varies(x[*axis])) continue;
    const Size length = example.value_of(x[*axis]);
    const Dims steps = inference.elements(slice.input(4)).value_or(Dims{});
    if (i < steps.size() && steps[i] != 2 && is_formula_of(x[*axis], steps[i], example))
      return fmt::format("steps through {} by {}, which may have been computed from it", x[*axis],
                         steps[i]);
    for (const Size bound : {(*starts)[i], (*ends)[i]}) {
      if (!bound.is_constant() || bound.offset() >= INT32_MAX || bound.offset() <= -INT32_MAX)
        continue;
      if (std::abs(bound.offset()) > 1 || (bound != 0 && length == 2))
        return fmt::format("cuts {} at {}, which may have been computed from it", x[*axis], bound);
    }
  }
  return {};
}

/// Padding up to a multiple, or to the "same" size, is longer at the end. A Pad may also add a
/// simple function of the size.
std::string literal_padding(const Dims& pads, const Dims& x, const Example& example,
                            bool is_own_node) {
  const std::size_t count = pads.size() / 2;
  for (std::size_t i = 0; i < count && count <= x.size(); ++i) {
    const Size size = x[x.size() - count + i];
    if (!example.varies(size) || !pads[i].is_constant()) continue;
    if (pads[count + i].constant() > pads[i].offset() ||
        (is_own_node && is_formula_of(size, pads[i], example)))
      return fmt::format("pads {} by an amount that may have been computed from it", size);
  }
  return {};
}

bool is_followed(const std::optional<Dims>& dims) {
  return dims && std::ranges::none_of(*dims, [](Size size) {
           return std::ranges::count(size.symbols(), sizes::Atom::Kind::opaque,
                                     &sizes::Atom::kind) > 0;
         });
}

/// Whether a dynamic size reaches the node, itself or in its subgraphs.
bool reads_what_varies(Node node, const sizes::Inference& inference, const Example& example) {
  const auto varies = [&](Value value) {
    const sizes::Fact& fact = inference.fact(value);
    return (fact.dims && example.varies(*fact.dims)) ||
           (fact.elements && example.varies(*fact.elements)) ||
           std::ranges::any_of(
               fact.items, [&](auto* item) { return item->dims && example.varies(*item->dims); });
  };
  return std::ranges::any_of(node.inputs(), varies) ||
         std::ranges::any_of(node.subgraphs(), [&](Graph graph) {
           return std::ranges::any_of(graph.nodes(), [&](Node inner) {
             return reads_what_varies(inner, inference, example);
           });
         });
}

}  // namespace

std::string doubtful_constant(Node node, const sizes::Inference& inference,
                              const Example& example) {
  const Value first = node.input(0);
  const Dims x = inference.dims(first).value_or(Dims{});
  const Dims y = inference.dims(node.output()).value_or(Dims{});
  if (!example.varies(x)) return {};
  if (node.is("Slice")) return literal_bounds(node, x, inference, example);
  const Ints kernel =
      node.op().ends_with("Pool") ? node.ints_attr("kernel_shape").value_or(Ints{}) : Ints{};
  for (std::size_t i = 0; i < kernel.size() && i + 2 < x.size(); ++i) {
    if (example.froze(x[i + 2], kernel[i]))
      return fmt::format("holds the constant {}, which may stand for `{}`", kernel[i], x[i + 2]);
    if (may_be_computed(node, kernel[i], x[i + 2], example))
      return fmt::format("pools {} in windows of {}, which may have been computed from it",
                         x[i + 2], kernel[i]);
  }
  const bool sets_size = is_one_of(node, {"Resize", "ConvTranspose"});
  for (std::size_t i = 0; i < x.size() && x.size() == y.size(); ++i) {
    if (sets_size && example.varies(x[i]) && y[i].is_constant())
      return fmt::format("resizes {} to {}, which may have been computed from it", x[i], y[i]);
    if (is_one_of(node, {"TopK", "DFT"}) &&
        (example.froze(x[i], y[i]) || is_formula_of(x[i], y[i], example)))
      return fmt::format("takes {} of {} entries, which may have been computed from it", y[i],
                         x[i]);
  }
  const Ints given = node.ints_attr("pads").value_or(Ints{});
  const auto pads = node.is("Pad") && given.empty() ? inference.elements(node.input(1))
                                                    : Dims(given.begin(), given.end());
  return literal_padding(pads.value_or(Dims{}), x, example, node.is("Pad"));
}

std::string hazard_at(Node node, const sizes::Inference& inference, const Example& example) {
  if (node.is("Shape") || node.is("Size")) return {};
  if (!reads_what_varies(node, inference, example)) return {};
  if (node.callee() || !node.subgraphs().empty())
    return "has a body, whose constants are not made dynamic";
  for (const Value output : node.outputs()) {
    const sizes::Fact& fact = inference.fact(output);
    const bool is_read = output.is_graph_output() || !output.uses().empty();
    if (is_read && !is_followed(fact.dims) && fact.items.empty())
      return "has a result whose shape is not known";
  }
  for (const auto& [symbol, value] : example.values) {
    if (auto doubt = value == 1 ? mixing(node, inference, symbol) : ""; !doubt.empty())
      return doubt + ", and with a size of 1 the graph does not show whether that was meant";
  }
  return {};
}

}  // namespace onnx_fix::passes
