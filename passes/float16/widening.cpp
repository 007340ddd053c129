#include "passes/float16/widening.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_map>

#include "lib/graph/miswired.h"
#include "lib/legalize/bindings.h"
#include "lib/legalize/substitute.h"
#include "lib/provenance/half_conversion.h"
#include "passes/support/meant_type.h"

namespace onnx_fix::passes::float16 {
namespace {

class Widener {
 public:
  explicit Widener(Rewriter& rw) : rw_(rw) {}

  void rebuild(Node node) {
    rw_.move_to(node);
    Values inputs;
    for (const Value input : node.inputs()) inputs.push_back(wide(input));

    const DType to = node.is("Cast") ? type_from_attribute(node) : DType::unknown;
    const bool only_rounds = to == DType::float16 || to == DType::float32;
    const Node copy = only_rounds ? Node{} : rw_.copy(node, inputs).producer();
    Values results;
    for (const Value old : node.outputs()) {
      const Value computed =
          copy ? copy.output(results.size()) : rw_.cast(inputs.front(), DType::float32);
      results.push_back(is_float16(old) ? rw_.cast(computed, DType::float16) : computed);
      if (old) wide_[old.data()] = computed;
    }
    rw_.replace_node(node, results, copy);
  }

 private:
  Value wide(Value value) {
    if (const auto found = wide_.find(value.data()); found != wide_.end()) return found->second;
    if (!is_float16(value)) return value;
    // What a converter left in float32 need not pass through float16.
    const Node producer = value.producer();
    if (torch::is_converters_cast(producer) && producer.input(0).dtype() == DType::float32 &&
        producer.graph() == rw_.graph()) {
      return wide(producer.input(0));
    }
    if (value.dtype() == DType::float16)
      return wide_[value.data()] = convert(rw_, value, DType::float32);
    // A value that is only declared as float16 needs its Cast too, since a later repair narrows it.
    return wide_[value.data()] =
               rw_.op("Cast", {value}, {{"to", static_cast<std::int64_t>(DType::float32)}});
  }

  Rewriter& rw_;
  std::unordered_map<ValueData*, Value> wide_;
};

}  // namespace

bool is_declared_float16(Value value) {
  const auto declared = value.declared_type();
  return declared && declared->dtype == DType::float16;
}

bool is_float16(Value value) {
  return value.dtype() == DType::float16 ||
         (value.dtype() == DType::float32 && is_declared_float16(value));
}

bool is_product(Node node) {
  constexpr std::array<std::string_view, 10> products{
      "Attention", "Conv", "ConvTranspose", "DeformConv", "Einsum",
      "GRU",       "Gemm", "LSTM",          "MatMul",     "RNN"};
  return std::ranges::find(products, node.op()) != products.end();
}

bool can_be_widened(Node node) {
  if (node.schema() == nullptr || node.input_count() == 0 || is_miswired(node)) return false;
  if (node.fault() != nullptr && node.fault()->kind != Fault::Kind::type) return false;
  const auto is_container = [](Value value) { return value.type().kind == Type::Kind::other; };
  if (std::ranges::any_of(node.inputs(), is_container)) return false;
  if (node.is("Cast") || node.is("CastLike")) return true;
  return can_be_retyped(node) && std::ranges::all_of(bindings_of(node), [](const Binding& binding) {
           return binding.dtype != DType::float16 || binding.formal->allows(DType::float32);
         });
}

std::size_t widen(Rewriter& rw, Graph graph, const NodeSet& members) {
  Widener widener(rw);
  std::size_t count = 0;
  for (const Node node : graph.nodes()) {
    if (!members.contains(node.data())) continue;
    widener.rebuild(node);
    if (!node.is("Cast")) ++count;
  }
  return count;
}

}  // namespace onnx_fix::passes::float16
