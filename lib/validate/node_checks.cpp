#include <fmt/format.h>

#include <algorithm>

#include "lib/validate/checks.h"

namespace onnx_fix {
namespace {

using Complaint = std::optional<std::string>;

Complaint check_axes(const Ints& axes, std::optional<std::int64_t> rank) {
  Ints seen;
  for (const auto axis : axes) {
    if (rank && (axis < -*rank || axis >= *rank)) {
      return fmt::format("axis {} is out of range for rank {}", axis, *rank);
    }
    seen.push_back(axis < 0 && rank ? axis + *rank : axis);
  }
  std::ranges::sort(seen);
  const auto repeated = std::ranges::adjacent_find(seen);
  if (repeated != seen.end()) return fmt::format("axis {} is given twice", *repeated);
  return std::nullopt;
}

Complaint check_reduction(Node scatter) {
  const auto reduction = scatter.string_attr("reduction").value_or("none");
  const bool is_extremum = reduction == "max" || reduction == "min";
  if (is_extremum && scatter.graph().opset() < 18) {
    return fmt::format("reduction \"{}\" needs opset 18", reduction);
  }
  if (reduction == "mean") {
    if (scatter.graph().opset() < 29) return "reduction \"mean\" needs opset 29";
    const DType dtype = scatter.input(0).dtype();
    if (dtype == DType::unknown || is_float(dtype) || is_integer(dtype)) return std::nullopt;
    return fmt::format("ONNX defines no mean of {}", dtype);
  }
  if (is_extremum || reduction == "none" || reduction == "add" || reduction == "mul") {
    return std::nullopt;
  }
  return fmt::format("ONNX has no reduction \"{}\", and ONNX Runtime runs it as an overwrite",
                     reduction);
}

Complaint check_elementwise_indices(Node node) {
  const auto rank = node.input(0).rank();
  for (const Value other : node.inputs()) {
    if (rank && other.rank() && other.rank() != rank) {
      return fmt::format("its inputs must have one rank, and are {} and {}", node.input(0).type(),
                         other.type());
    }
  }
  const Type indices{.kind = Type::Kind::tensor, .shape = node.input(1).type().shape};
  if (contradicts(indices, node.input(2).type())) {
    return fmt::format("its indices and updates must have one shape, and are {} and {}",
                       node.input(1).type(), node.input(2).type());
  }
  return check_axes({node.int_attr("axis").value_or(0)}, rank);
}

Complaint check_tuple_indices(Node scatter) {
  const auto rank = scatter.input(0).rank();
  const auto index_rank = scatter.input(1).rank();
  const auto depth = scatter.input(1).dim(-1);
  if (index_rank == 0) return "its indices are a scalar";
  if (!rank || !index_rank || !depth) return std::nullopt;
  if (*depth > *rank) return fmt::format("its indices address {} of {} dimensions", *depth, *rank);
  const auto wanted = *index_rank - 1 + *rank - *depth;
  if (scatter.input(2).rank().value_or(wanted) == wanted) return std::nullopt;
  return fmt::format("its updates are {} and must have rank {}", scatter.input(2).type(), wanted);
}

Complaint check_axes_of(Node node) {
  if (node.is("CumSum") || node.is("CumProd")) {
    return check_axes(node.input(1).ints().value_or(Ints{}), node.input(0).rank());
  }
  const auto* schema = node.schema();
  if (schema->attribute("axes") == nullptr && !schema->input_position("axes")) return std::nullopt;
  const auto axes = node.axes().value_or(Ints{});
  auto rank = node.input(0).rank();
  if (rank && node.is("Unsqueeze")) *rank += std::ssize(axes);
  return check_axes(axes, rank);
}

}  // namespace

std::optional<std::string> misshapen_inputs(Node node) {
  if (node.schema() == nullptr || !node.domain().empty()) return std::nullopt;
  if (node.is("ScatterND")) return check_tuple_indices(node);
  if (node.is("ScatterElements") || node.is("GatherElements")) {
    return check_elementwise_indices(node);
  }
  return check_axes_of(node);
}

std::optional<std::string> overlooked_fault(Node node) {
  if (node.schema() != nullptr && (node.is("ScatterElements") || node.is("ScatterND"))) {
    if (auto error = check_reduction(node)) return error;
  }
  if (node.is("Mod") && is_float(node.input(0).dtype()) && node.int_attr("fmod") != 1 &&
      node.graph().opset() < 28) {
    return fmt::format("a remainder of {} needs fmod=1", node.input(0).dtype());
  }
  return misshapen_inputs(node);
}

}  // namespace onnx_fix
