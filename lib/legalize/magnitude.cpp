#include "lib/legalize/magnitude.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "lib/graph/traits.h"

namespace onnx_fix {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
constexpr double largest_size = 0x1p29;

/// Upper bounds on the absolute values of integers, from a short walk back through the graph.
class Magnitudes {
 public:
  double of(Value value) {
    if (!value) return 0;
    if (const auto tensor = value.constant()) {
      double largest = 0;
      for (const auto element : tensor->ints)
        largest = std::max(largest, std::abs(static_cast<double>(element)));
      return tensor->dtype == DType::uint64 || is_float(tensor->dtype) ? unbounded : largest;
    }
    if (const auto number = value.uniform()) return std::abs(*number);
    if (value.dtype() == DType::boolean) return 1;
    if (!is_integer(value.dtype())) return unbounded;
    const int bits = bit_width(value.dtype()) - (is_unsigned(value.dtype()) ? 0 : 1);
    return std::min(std::ldexp(1, bits) - 1, --steps_left_ > 0 ? of_result(value) : unbounded);
  }

 private:
  double of_result(Value value) {
    const Node node = value.producer();
    if (node.schema() == nullptr || !node.domain().empty()) return unbounded;
    const bool is_position = node.is("Shape") || node.is("Size") || node.is("NonZero") ||
                             node.op().starts_with("Arg") ||
                             (node.is("TopK") && value == node.output(1));
    if (is_position) return largest_size;
    if (node.is("Cast") || node.is("Div") || node.is("Neg") || node.is("Abs"))
      return of(node.input(0));
    if (node.is("Mod")) return of(node.input(1));
    if (node.is("Add") || node.is("Sub")) return of(node.input(0)) + of(node.input(1));
    if (node.is("Mul")) return of(node.input(0)) * of(node.input(1));
    if (node.is("ReduceSum") || node.is("CumSum")) return of(node.input(0)) * largest_size;
    if (node.op().starts_with("Scatter") && node.string_attr("reduction") == "add")
      return of(node.input(0)) + (of(node.input(2)) * largest_size);

    // Otherwise its elements must be, or lie between, those of its inputs.
    if (!is_exact(arithmetic_of(node)) && !node.is("Range")) return unbounded;
    const auto bindings = bindings_of(node);
    const auto data = std::ranges::find_if(bindings, [&](const Binding& binding) {
      return value == node.output() && output_is_bound(node, 0, binding.parameter());
    });
    if (data == bindings.end() || data->positions.empty()) return unbounded;
    double largest = 0;
    for (const std::size_t at : data->positions) largest = std::max(largest, of(node.input(at)));
    return largest;
  }

  int steps_left_ = 256;
};

/// Copies, sums and products get the low bits of their results from the low bits of their inputs.
bool keeps_low_bits(Node node) {
  return node.domain().empty() &&
         (arithmetic_of(node) == Arithmetic::moves || arithmetic_of(node) == Arithmetic::wraps);
}

/// Whether all that a node's integers become is positions and sizes. Those are small, or the model
/// fails, so their low 32 bits say everything. The end of a Slice need not be in range.
bool ends_as_positions(Node node, int& steps_left) {
  const auto reads_low_bits = [&](const Use& use) {
    const auto* formal =
        use.node.schema() != nullptr ? use.node.schema()->input(use.position) : nullptr;
    if (formal == nullptr || --steps_left < 0) return false;
    if (is_index_or_condition(*formal))
      return !use.node.is("Slice") && use.node.subgraphs().empty();
    if (use.node.is("Shape") || use.node.is("Size")) return true;
    if (use.node.is("Cast") && use.node.output().dtype() == DType::int32) return true;
    const bool passes_on =
        use.node.is("Cast")
            ? use.node.output().dtype() == DType::int64
            : keeps_low_bits(use.node) && output_is_bound(use.node, 0, formal->type_parameter);
    return passes_on && ends_as_positions(use.node, steps_left);
  };
  return std::ranges::all_of(node.outputs(), [&](Value output) {
    // The result of a lowering has no readers yet, which shows nothing.
    return output.is_used() && !output.is_graph_output() &&
           std::ranges::all_of(output.uses(), reads_low_bits);
  });
}

}  // namespace

bool takes_positions(Node node) {
  return node.op().starts_with("Gather") || node.op().starts_with("Scatter") ||
         node.is("MaxUnpool");
}

bool fits_in_int32(Node node, const Binding& binding) {
  const auto fits = [](Value value) {
    return Magnitudes().of(value) <= std::numeric_limits<std::int32_t>::max();
  };
  if (is_index_or_condition(*binding.formal) && takes_positions(node)) return true;
  if (int steps_left = 256; keeps_low_bits(node) && output_is_bound(node, 0, binding.parameter()) &&
                            ends_as_positions(node, steps_left))
    return true;
  const bool makes_others =
      binding.positions.empty() ||
      (!is_exact(arithmetic_of(node)) && output_is_bound(node, 0, binding.parameter()));
  return std::ranges::all_of(binding.positions, [&](auto at) { return fits(node.input(at)); }) &&
         (!makes_others || fits(node.output()));
}

}  // namespace onnx_fix
