// The evaluator of constants: enough to follow shapes, axes and indices through the arithmetic that
// exporters write.

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <utility>

#include "lib/graph/detail/constants.h"
#include "lib/graph/detail/inference.h"
#include "lib/graph/traits.h"
#include "lib/tensor/floats.h"
#include "lib/tensor/overflow.h"
#include "lib/tensor/proto.h"

namespace onnx_fix {
namespace {

constexpr std::int64_t max_evaluated_elements = 64;

void append_from(Known& to, const Known& from, std::size_t i) {
  if (i < from.ints.size()) to.ints.push_back(from.ints[i]);
  if (i < from.reals.size()) to.reals.push_back(from.reals[i]);
}

using Reader = std::function<const Known*(Value)>;

struct Evaluation {
  Node node;
  DType dtype;
  const Shape& shape;
  std::size_t count;
  const Reader& read;

  [[nodiscard]] const Known* in(std::size_t position) const {
    const Value value = node.input(position);
    return value ? read(value) : nullptr;
  }

  /// The operand's elements, broadcast to the result's shape. Empty if they are not known.
  [[nodiscard]] Known operand(std::size_t position) const {
    const auto* known = in(position);
    const auto dims = known != nullptr ? node.input(position).static_shape() : std::nullopt;
    if (!dims || dims->size() > shape.size() || size_of(*known) == 0) return {};
    Known result;
    for (std::size_t i = 0; i < count; ++i) {
      auto rest = static_cast<std::int64_t>(i);
      std::int64_t own = 0;
      std::int64_t stride = 1;
      for (std::size_t back = 1; back <= dims->size(); ++back) {
        const std::int64_t size = std::max<std::int64_t>((*dims)[dims->size() - back], 1);
        const std::int64_t length = *shape[shape.size() - back].size;
        own += rest % length % size * stride;
        rest /= length;
        stride *= size;
      }
      append_from(result, *known, static_cast<std::size_t>(own));
    }
    return result;
  }
};

Known same_elements(const Evaluation& e) {
  const auto* source = e.in(0);
  return source != nullptr ? Known{source->ints, source->reals} : Known{};
}

Known evaluate_expand(const Evaluation& e) { return e.operand(0); }

Known evaluate_constant(const Evaluation& e) {
  const auto names = e.node.attr_names();
  const auto value = names.size() == 1 ? e.node.attr(names.front()) : std::nullopt;
  if (!value) return {};
  if (const auto* tensor = std::get_if<Tensor>(&*value)) return to_known(*tensor);
  if (const auto* integer = std::get_if<std::int64_t>(&*value))
    return to_known({.ints = {*integer}});
  if (const auto* integers = std::get_if<Ints>(&*value)) return to_known({.ints = *integers});
  if (const auto* real = std::get_if<float>(&*value)) return {.reals = {*real}};
  if (const auto* text = std::get_if<std::string>(&*value)) return {.strings = {*text}};
  const auto* reals = std::get_if<std::vector<float>>(&*value);
  return reals != nullptr ? Known{.reals = {reals->begin(), reals->end()}} : Known{};
}

Known evaluate_cast(const Evaluation& e) {
  const Value source = e.node.input(0);
  if (source.dtype() == e.dtype) return same_elements(e);
  if (bit_width(e.dtype) < (is_float(e.dtype) ? 16 : 8) || is_complex(e.dtype)) return {};
  const auto tensor = to_tensor(source, e.in(0));
  return tensor ? to_known(tensor->cast(e.dtype)) : Known{};
}

Known evaluate_shape(const Evaluation& e) {
  const auto& shape = e.node.input(0).type().shape;
  if (!shape) return {};
  const auto rank = std::ssize(*shape);
  const auto start = e.node.int_attr("start").value_or(0);
  const auto first = std::clamp<std::int64_t>(start < 0 ? start + rank : start, 0, rank);
  const auto last = std::min<std::int64_t>(rank, first + static_cast<std::int64_t>(e.count));
  return {.ints = {shape->begin() + first, shape->begin() + last}};
}

Known evaluate_size(const Evaluation& e) {
  const auto shape = e.node.input(0).static_shape();
  return {.ints = {{.size = shape ? element_count(*shape) : std::nullopt}}};
}

Known evaluate_fill(const Evaluation& e) {
  const auto value = e.node.attr("value");
  const auto* tensor = value ? std::get_if<Tensor>(&*value) : nullptr;
  if (tensor == nullptr && e.node.has_attr("value")) return {};
  const Known element = tensor != nullptr ? to_known(*tensor) : Known{.reals = {0}};
  Known result;
  for (std::size_t i = 0; i < e.count; ++i) append_from(result, element, 0);
  return result;
}

Known evaluate_gather(const Evaluation& e) {
  const auto* source = e.node.input(0).rank() == 1 ? e.in(0) : nullptr;
  if (source == nullptr) return {};
  const auto size = static_cast<std::int64_t>(size_of(*source));
  Known result;
  for (const auto index : e.node.input(1).ints().value_or(Ints{})) {
    if (index < -size || index >= size) return {};
    append_from(result, *source, static_cast<std::size_t>(index < 0 ? index + size : index));
  }
  return result;
}

Known evaluate_slice(const Evaluation& e) {
  const auto* source = e.node.input(0).rank() == 1 ? e.in(0) : nullptr;
  if (source == nullptr) return {};
  const auto starts = e.node.input(1).ints();
  const auto steps = e.node.input(4) ? e.node.input(4).ints() : Ints{1};
  const auto size = static_cast<std::int64_t>(size_of(*source));
  if (!starts || !steps || starts->size() != 1 || steps->size() != 1 || size == 0) return {};
  const auto start = starts->front() < 0 ? starts->front() + size : starts->front();
  const auto first = std::clamp<std::int64_t>(start, 0, size - 1);
  const auto step = std::clamp(steps->front(), -size, size);
  Known result;
  for (std::int64_t i = 0; i < static_cast<std::int64_t>(e.count); ++i) {
    append_from(result, *source, static_cast<std::size_t>(first + (i * step)));
  }
  return result;
}

Known evaluate_concat(const Evaluation& e) {
  const auto rank = std::ssize(e.shape);
  const auto given = e.node.int_attr("axis").value_or(0);
  if (given < -rank || given >= rank || e.count == 0) return {};
  std::size_t rows = 1;
  for (const Dim& dim : std::span(e.shape).first(static_cast<std::size_t>((given + rank) % rank)))
    rows *= static_cast<std::size_t>(*dim.size);
  Known result;
  for (std::size_t row = 0; row < rows; ++row) {
    for (const Value part : e.node.inputs()) {
      const auto dims = part.static_shape();
      const auto size = dims ? element_count(*dims) : std::nullopt;
      if (!size || std::cmp_greater(*size, e.count)) return {};
      const std::size_t width = static_cast<std::size_t>(*size) / rows;
      const auto* known = e.read(part);
      for (std::size_t i = row * width; i < (row + 1) * width; ++i) {
        if (known != nullptr) append_from(result, *known, i);
        if (known == nullptr && is_integer(e.dtype)) result.ints.emplace_back();
      }
    }
  }
  return result;
}

Known evaluate_range(const Evaluation& e) {
  const auto start = e.node.input(0).ints();
  const auto step = e.node.input(2).ints();
  if (!start || !step || start->size() != 1 || step->size() != 1) return {};
  Known result;
  auto next = static_cast<std::uint64_t>(start->front());
  for (std::size_t i = 0; i < e.count; ++i, next += static_cast<std::uint64_t>(step->front())) {
    result.ints.push_back({.size = static_cast<std::int64_t>(next)});
  }
  return result;
}

Known evaluate_where(const Evaluation& e) {
  const Known condition = e.operand(0);
  if (condition.ints.empty()) return {};
  const std::array choices{e.operand(2), e.operand(1)};
  Known result;
  for (std::size_t i = 0; i < condition.ints.size(); ++i) {
    const auto taken = condition.ints[i].size;
    if (taken) append_from(result, choices[*taken != 0 ? 1 : 0], i);
    if (size_of(result) == i && is_integer(e.dtype)) result.ints.emplace_back();
  }
  return result;
}

Dim integer_result(std::string_view op, const Dim& left, const Dim& right) {
  if (!left.size || !right.size) {
    // A symbol stands for a size, so it never equals the -1 that exporters compare shapes with.
    const bool differs = op == "Equal" && !left.symbol.empty() && right.size.value_or(0) < 0;
    return differs ? Dim{.size = 0} : Dim{};
  }
  const auto a = *left.size;
  const auto b = *right.size;
  std::int64_t c = 0;
  if (op == "Add") return add_overflows(a, b, c) ? Dim{} : Dim{.size = c};
  if (op == "Sub") return subtract_overflows(a, b, c) ? Dim{} : Dim{.size = c};
  if (op == "Mul") return multiply_overflows(a, b, c) ? Dim{} : Dim{.size = c};
  if (op == "Neg" || (op == "Abs" && a < 0)) return integer_result("Sub", {.size = 0}, left);
  if (op == "Abs") return left;
  if (op == "Div") return b > 0 ? Dim{.size = a / b} : Dim{};
  if (op == "Mod") return a >= 0 && b > 0 ? Dim{.size = a % b} : Dim{};
  if (op == "Min" || op == "And") return {.size = std::min(a, b)};
  if (op == "Max" || op == "Or") return {.size = std::max(a, b)};
  if (op != "Not" && op != "Equal" && !op.starts_with("Less") && !op.starts_with("Greater"))
    return {};
  const bool holds = (op == "Not" && a == 0) || (op.ends_with("Equal") && a == b) ||
                     (op.starts_with("Less") && a < b) || (op.starts_with("Greater") && a > b);
  return {.size = holds ? 1 : 0};
}

/// Only operations that every runtime rounds alike. NaN for any other.
double real_result(std::string_view op, double a, double b) {
  if (op == "Add") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul") return a * b;
  if (op == "Div") return a / b;
  if (op == "Min") return std::min(a, b);
  if (op == "Max") return std::max(a, b);
  if (op == "Neg") return -a;
  if (op == "Reciprocal") return 1 / a;
  if (op == "Floor") return std::floor(a);
  if (op == "Ceil") return std::ceil(a);
  if (op == "Round") return std::nearbyint(a);
  return op == "Sqrt" || (op == "Pow" && b == 0.5) ? std::sqrt(a) : std::nan("");
}

Known evaluate_elementwise(const Evaluation& e) {
  const auto arity = e.node.input_count();
  const DType operands = e.node.input(0).dtype();
  // Narrower integers would wrap, and runtimes differ in where they round half precision.
  const bool is_real = operands == DType::float32 || operands == DType::float64;
  if (arity > 2 || e.node.has_attr("broadcast") ||
      (!is_real && operands != DType::int64 && operands != DType::boolean))
    return {};
  const Known left = e.operand(0);
  const Known right = size_of(left) > 0 ? e.operand(arity - 1) : Known{};
  Known result;
  for (std::size_t i = 0; i < std::min(left.ints.size(), right.ints.size()); ++i)
    result.ints.push_back(integer_result(e.node.op(), left.ints[i], right.ints[i]));
  for (std::size_t i = 0; i < std::min(left.reals.size(), right.reals.size()); ++i) {
    const double a = left.reals[i];
    const double b = right.reals[i];
    result.reals.push_back(round_float(real_result(e.node.op(), a, b), operands));
    if (!std::isfinite(result.reals.back()) || !std::isfinite(a) || !std::isfinite(b)) return {};
  }
  return result;
}

Known evaluate_product(const Evaluation& e) {
  const auto* factors = e.count == 1 && e.dtype == DType::int64 ? e.in(0) : nullptr;
  if (factors == nullptr) return {};
  Dim product{.size = 1};
  for (const Dim& factor : factors->ints) product = integer_result("Mul", product, factor);
  return {.ints = {product}};
}

using Evaluator = Known (*)(const Evaluation&);

Evaluator find_evaluator(std::string_view op) {
  static const auto evaluators = [] {
    std::unordered_map<std::string_view, Evaluator> table{{"Cast", evaluate_cast},
                                                          {"CastLike", evaluate_cast},
                                                          {"Concat", evaluate_concat},
                                                          {"Constant", evaluate_constant},
                                                          {"ConstantOfShape", evaluate_fill},
                                                          {"Gather", evaluate_gather},
                                                          {"Range", evaluate_range},
                                                          {"ReduceProd", evaluate_product},
                                                          {"Shape", evaluate_shape},
                                                          {"Size", evaluate_size},
                                                          {"Slice", evaluate_slice},
                                                          {"Where", evaluate_where}};
    table.emplace("Expand", evaluate_expand);
    for (const auto name : operators_with(Trait::reshapes)) table.emplace(name, same_elements);
    for (const auto* name : {"Add",
                             "Sub",
                             "Mul",
                             "Div",
                             "Mod",
                             "Neg",
                             "Abs",
                             "Min",
                             "Max",
                             "And",
                             "Or",
                             "Not",
                             "Equal",
                             "Less",
                             "LessOrEqual",
                             "Greater",
                             "GreaterOrEqual",
                             "Reciprocal",
                             "Floor",
                             "Ceil",
                             "Round",
                             "Sqrt",
                             "Pow"}) {
      table.emplace(name, evaluate_elementwise);
    }
    return table;
  }();
  const auto found = evaluators.find(op);
  return found == evaluators.end() ? nullptr : found->second;
}

std::optional<std::size_t> small_count(const TypeEntry* entry, std::int64_t limit) {
  if (entry == nullptr || !entry->type.shape) return std::nullopt;
  std::int64_t count = 1;
  for (const Dim& dim : *entry->type.shape) {
    if (!dim.size || *dim.size > limit || count > limit) return std::nullopt;
    count *= *dim.size;
  }
  return count <= limit ? std::optional(static_cast<std::size_t>(count)) : std::nullopt;
}

std::shared_ptr<const Known> evaluate_up_to(std::int64_t limit, const NodeData& node,
                                            const TypeEntry* result, const Reader& read) {
  if (!node.in_default_domain || node.outputs.size() != 1 || node.outputs[0] == nullptr) return {};
  const auto count = small_count(result, limit);
  const auto evaluator = count ? find_evaluator(node.op) : nullptr;
  if (evaluator == nullptr || stored_tensor(*node.outputs[0]) != nullptr) return {};

  const auto unresolved = node.graph->model->unresolved_reads;
  const Type& type = result->type;
  Known known = evaluator({Node(node.outputs[0]->producer), type.dtype, *type.shape, *count, read});
  const bool fits = is_float(type.dtype) ? known.ints.empty() : known.reals.empty();
  if (!fits || size_of(known) != *count || node.graph->model->unresolved_reads != unresolved) {
    return {};
  }
  return std::make_shared<Known>(std::move(known));
}

}  // namespace

std::shared_ptr<const Known> evaluate(const NodeData& node, const TypeEntry* result) {
  static const Reader read = [](Value value) { return known_elements(*value.data()); };
  const auto limit = node.op == "Constant" ? max_decoded_elements : max_evaluated_elements;
  return evaluate_up_to(limit, node, result, read);
}

std::optional<Tensor> infer::value_of(Value value) {
  constexpr std::int64_t max_elements = 1 << 20;
  // Real chains are a few nodes long.
  int steps = 64;
  std::unordered_map<const ValueData*, std::shared_ptr<const Known>> computed;
  const Reader read = [&](Value operand) -> const Known* {
    if (const Known* known = known_elements(*operand.data())) return known;
    const Node node = operand.producer();
    const auto [entry, is_new] = computed.try_emplace(operand.data());
    auto& result = entry->second;
    if (is_new && node && node.fault() == nullptr && --steps >= 0)
      result = evaluate_up_to(max_elements, *node.data(), operand.data()->type, read);
    return result.get();
  };
  return value ? to_tensor(value, read(value)) : std::nullopt;
}

}  // namespace onnx_fix
