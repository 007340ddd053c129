#include "passes/support/meant_type.h"

#include <cmath>
#include <cstddef>

#include "lib/legalize/bindings.h"

namespace onnx_fix::passes {
namespace {

/// Bounds the search, so that a graph full of faults does not take quadratic time.
constexpr std::size_t max_values_searched = 64;

/// The type that another operand of the consumer requires. One that has the value's present type
/// may only have inherited it, so it counts only if it is an input or a weight.
DType type_of_other_operand(Value value, Node reader, const Binding& binding) {
  for (const std::size_t position : binding.positions) {
    const Value other = reader.input(position);
    if (other == value) continue;
    if (other.dtype() != value.dtype() || !other.producer()) return other.dtype();
  }
  return DType::unknown;
}

int promotion_category(DType dtype) {
  if (is_float(dtype)) return 2;
  if (is_integer(dtype)) return 1;
  return dtype == DType::boolean ? 0 : -1;
}

}  // namespace

DType meant_type(Value value, bool has_fractions) {
  DType by_operand = DType::unknown;
  Values tied{value};  // values that must all have one type
  for (std::size_t next = 0; next < tied.size() && next < max_values_searched; ++next) {
    const Value current = tied[next];
    if (const auto declared = current.declared_type();
        declared && declared->dtype != DType::unknown) {
      return declared->dtype;
    }
    for (const auto& [reader, position] : current.uses()) {
      const auto* formal = reader.schema() != nullptr ? reader.schema()->input(position) : nullptr;
      if (formal == nullptr || !formal->homogeneous) continue;
      if (formal->dtypes.size() == 1) return formal->dtypes.front();
      if (output_is_bound(reader, 0, formal->type_parameter)) tied.push_back(reader.output());
      for (const Binding& binding : bindings_of(reader)) {
        if (by_operand == DType::unknown && binding.parameter() == formal->type_parameter) {
          by_operand = type_of_other_operand(current, reader, binding);
        }
      }
    }
  }
  return has_fractions && !is_float(by_operand) ? DType::unknown : by_operand;
}

DType cast_to_by_all(Value value) {
  if (value.is_graph_output()) return DType::unknown;
  DType common = DType::unknown;
  for (const Use& use : value.uses()) {
    const DType to = use.node.is("Cast") ? type_from_attribute(use.node) : DType::unknown;
    if (to == DType::unknown || (common != DType::unknown && to != common)) return DType::unknown;
    common = to;
  }
  return common;
}

Value convert(Builder& builder, Value value, DType to) {
  constexpr std::size_t max_elements = 16;  // enough for a shape or pads, but not for a weight
  const auto constant = value.is_stored_constant() ? value.constant() : std::nullopt;
  if (value.dtype() == to || !constant || constant->size() > max_elements) {
    return builder.cast(value, to);
  }
  return builder.constant(constant->cast(to));
}

DType promote(DType a, DType b) {
  const int of_a = promotion_category(a);
  const int of_b = promotion_category(b);
  if (of_a < 0 || of_b < 0) return DType::unknown;
  if (of_a != of_b) return of_a > of_b ? a : b;
  for (const DType common : {a, b, DType::int16, DType::int32, DType::int64, DType::float32}) {
    if (holds_exactly(common, a) && holds_exactly(common, b)) return common;
  }
  return DType::int64;  // uint64 and a signed type
}

}  // namespace onnx_fix::passes
