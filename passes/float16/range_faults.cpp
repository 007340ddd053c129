#include "passes/float16/range_faults.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "lib/graph/traits.h"
#include "lib/provenance/half_conversion.h"
#include "lib/tensor/floats.h"

namespace onnx_fix::passes::float16 {
namespace {

constexpr double largest_half = 65504;
/// Below this, float16 has fewer digits.
constexpr double smallest_normal_half = 0x1p-14;
/// Other inputs give other magnitudes, so a region ends only at values this far inside the range.
constexpr double headroom = 4;
/// The longest path from a value that underflows to the node that divides by it.
constexpr int most_steps = 8;

ValueRange range_of(Value value, const ValueRanges& ranges) {
  const auto found = ranges.find(std::string(value.name()));
  return found == ranges.end() ? ValueRange{} : found->second;
}

/// Whether the value's producer could make it in float32.
bool can_be_made_wide(Value value) {
  return value.dtype() == DType::float16 && can_be_widened(value.producer());
}

/// The readers that could take the value in float32.
Nodes wide_readers(Value value) {
  Nodes readers;
  for (const Use& use : value.uses()) {
    if (use.node.graph() == value.graph() && can_be_widened(use.node)) readers.push_back(use.node);
  }
  return readers;
}

void keep_in_float32(Value value, NodeSet& region) {
  region.insert(value.producer().data());
  for (const Node reader : wide_readers(value)) region.insert(reader.data());
}

/// Whether the value is attention scores plus a mask of the lowest float16, which the author of a
/// float16 model expects to reach -inf.
bool is_authors_masking(Value value, const ValueRanges& ranges) {
  const auto is_mask = [&](Value input) { return range_of(input, ranges).largest == largest_half; };
  return value.producer().is("Add") && std::ranges::any_of(value.producer().inputs(), is_mask) &&
         torch::was_exported_in_half(value.graph().model());
}

/// The operand at which a zero gives an infinity; null if the node has none.
Value pole_of(Node node) {
  if (node.is("Div")) return node.input(1);
  const bool is_inverse_power = node.is("Pow") && node.input(1).uniform().value_or(0) < 0;
  return node.is("Reciprocal") || node.is("Log") || is_inverse_power ? node.input(0) : Value{};
}

/// The operands that make the node's result zero when they are rounded to zero.
Values factors_of(Node node, const ValueRanges& ranges) {
  if (node.is("Mul")) return node.inputs();
  // One term that underflows does not matter to a sum, unless all are small.
  const bool is_small_sum = has_trait(node, Trait::reduces) &&
                            range_of(node.output(), ranges).smallest_nonzero < smallest_normal_half;
  const bool keeps_zero = is_small_sum || has_trait(node, Trait::rearranges) || node.is("Abs") ||
                          node.is("Cast") || node.is("Div") || node.is("Neg") || node.is("Pow") ||
                          node.is("Sqrt");
  return keeps_zero ? Values{node.input(0)} : Values{};
}

class UnderflowSearch {
 public:
  explicit UnderflowSearch(const ValueRanges& ranges) : ranges_(ranges) {}

  void visit(Node node) {
    const Value pole = pole_of(node);
    if (!pole || !can_be_widened(node) || !add_paths_to(pole, most_steps)) return;
    fault_.region.insert(node.data());
    add_small_operands(node, most_steps);
  }

  [[nodiscard]] std::optional<RangeFault> fault() const {
    return fault_.value ? std::optional(fault_) : std::nullopt;
  }

 private:
  /// Adds the nodes on the paths from values that underflow to this value. Returns whether there
  /// are any.
  bool add_paths_to(Value value, int steps_left) {
    const Node producer = value.producer();
    if (steps_left == 0 || !can_be_widened(producer)) return false;
    bool is_found = false;
    for (const Value factor : factors_of(producer, ranges_)) {
      is_found |= add_paths_to(factor, steps_left - 1);
    }
    const double smallest = range_of(value, ranges_).smallest_nonzero;
    if (value.dtype() == DType::float16 && round_float(smallest, DType::float16) == 0) {
      if (!fault_.value) fault_ = {value, smallest, {}};
      add_small_operands(producer, steps_left);
      is_found = true;
    }
    if (is_found) fault_.region.insert(producer.data());
    return is_found;
  }

  /// Any large tensor has a few small elements, so a product's operands are not followed.
  void add_small_operands(Node node, int steps_left) {
    if (steps_left == 0 || is_product(node)) return;
    for (const Value input : node.inputs()) {
      if (can_be_made_wide(input) && !is_product(input.producer()) &&
          range_of(input, ranges_).smallest_nonzero < smallest_normal_half &&
          fault_.region.insert(input.producer().data()).second) {
        add_small_operands(input.producer(), steps_left - 1);
      }
    }
  }

  const ValueRanges& ranges_;
  RangeFault fault_;
};

}  // namespace

std::optional<RangeFault> find_overflow(Graph graph, const ValueRanges& ranges) {
  RangeFault removable;
  RangeFault unremovable;
  ValueSet wide;
  for (const Node node : graph.nodes()) {
    // A node that only moves or selects elements gives no larger ones than it was given.
    const bool can_grow =
        !is_exact(arithmetic_of(node)) ||
        std::ranges::any_of(node.inputs(), [&](Value v) { return wide.contains(v.data()); });
    for (const Value value : node.outputs()) {
      if (value.dtype() != DType::float16) continue;
      const double largest = range_of(value, ranges).largest;
      if (largest <= largest_half / headroom || is_authors_masking(value, ranges)) continue;
      const bool can_stay_wide =
          can_grow && can_be_made_wide(value) && !wide_readers(value).empty();
      if (can_stay_wide) {
        wide.insert(value.data());
        keep_in_float32(value, removable.region);
      }
      RangeFault& fault = can_stay_wide ? removable : unremovable;
      if (!fault.value && value.is_used() && std::isinf(round_float(largest, DType::float16))) {
        fault.value = value;
        fault.magnitude = largest;
      }
    }
  }
  if (removable.value) return removable;
  return unremovable.value ? std::optional(unremovable) : std::nullopt;
}

std::optional<RangeFault> find_underflow(Graph graph, const ValueRanges& ranges) {
  UnderflowSearch search(ranges);
  for (const Node node : graph.nodes()) search.visit(node);
  return search.fault();
}

}  // namespace onnx_fix::passes::float16
