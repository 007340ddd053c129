// An index, a shape or a condition has a type that the operator does not take.
//   Gather(x, index)  ->  Gather(x, Cast<int64>(index))

#include "passes/rule.h"

#include "lib/legalize/bindings.h"
#include "passes/support/meant_type.h"

namespace onnx_fix::passes::index_type_wrong {
namespace {

bool is_loss(Node node) {
  return node.is("SoftmaxCrossEntropyLoss") || node.is("NegativeLogLikelihoodLoss");
}

bool is_logic(Node node) {
  return node.is("And") || node.is("Or") || node.is("Xor") || node.is("Not");
}

/// What else the value may be, if a Cast could give it another meaning. Empty if it cannot.
std::string other_meaning(Node node, Value value, DType wanted) {
  const DType dtype = value.dtype();
  if (!is_integer(dtype) && !is_float(dtype) && dtype != DType::boolean)
    return "something other than a number";
  if (wanted == DType::boolean) {
    const bool bits_meant = is_logic(node) && is_integer(meant_type(node.output()));
    return bits_meant ? "the operand of a bitwise operation" : "";
  }
  if (dtype == DType::boolean) return "a mask";
  const bool has_one_per_sample =
      value.rank() && node.input(0).rank() && *value.rank() < *node.input(0).rank();
  return is_float(dtype) && is_loss(node) && !has_one_per_sample ? "class probabilities" : "";
}

bool is_certain(Node node, Value value, DType wanted) {
  if (wanted == DType::boolean) {
    // And of integers may be bitwise, unless the file asks for a bool.
    return !is_logic(node) || meant_type(node.output()) == DType::boolean;
  }
  // PyTorch reads a uint8 index as a mask. No valid index is lost between other integer types.
  if (value.dtype() == DType::uint8) return value.constant().has_value();
  return is_integer(value.dtype()) || converts_exactly(value, wanted);
}

Outcome repair(Node node, Rewriter& rw) {
  // Inference does not check a Loop's trip count and condition.
  if (node.fault() == nullptr && !node.is("Loop")) return no_match("the node is valid");
  std::string message;
  bool certain = true;
  for (const Binding& binding : bindings_of(node)) {
    const Schema::Formal& formal = *binding.formal;
    if (!is_index_or_condition(formal) || (binding.agrees && formal.allows(binding.dtype)))
      continue;
    const DType wanted = formal.allows(DType::int64) ? DType::int64 : formal.dtypes.front();
    for (const std::size_t position : binding.positions) {
      const Value value = node.input(position);
      if (value.dtype() == wanted) continue;
      message = fmt::format("\"{}\" is {} where {} is needed", node.schema()->input(position)->name,
                            value.dtype(), wanted);
      if (const auto meaning = other_meaning(node, value, wanted); !meaning.empty()) {
        return cannot_fix("{}, and may be {}", message, meaning);
      }
      certain = certain && is_certain(node, value, wanted);
      rw.set_input(node, position, convert(rw, value, wanted));
    }
  }
  return message.empty() ? no_match("its indices and conditions have types that it takes")
                         : fixed("{}", message).unsafe(!certain);
}

}  // namespace

Rule rule() {
  return {.name = "index-type-wrong",
          .summary = "An index, a shape or a condition has a type that the operator does not take",
          .on_node = repair};
}

}  // namespace onnx_fix::passes::index_type_wrong
