// Operators that work element by element, and their arithmetic on sizes. Exporters compute some
// sizes in floats, so elements are fractions with one denominator.

#include <algorithm>
#include <bit>
#include <numeric>

#include "lib/graph/traits.h"
#include "lib/sizes/detail/step.h"

namespace onnx_fix::sizes {
namespace {

/// Whether sizes fit in the type without rounding or wrapping.
bool holds_sizes(DType dtype) {
  return dtype == DType::int64 || dtype == DType::int32 || dtype == DType::float32 ||
         dtype == DType::float64 || dtype == DType::boolean;
}

Size remainder_of(Node node, Size a, Size b) {
  return a - b * (node.int_attr("fmod") == 1 ? truncating_divide(a, b) : floor_divide(a, b));
}

Size power_of(Size base, Size exponent) {
  const auto count = exponent.constant().value_or(-1);
  return count < 0 || count > 4 ? Size::unknown()
                                : product(Dims(static_cast<std::size_t>(count), base));
}

/// Both operands have the same denominator.
Size combine(Node node, Size a, Size b) {
  const std::string_view op = node.op();
  if (op == "Add" || op == "Sum") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul") return a * b;
  if (op == "Div") return truncating_divide(a, b);
  if (op == "Mod") return remainder_of(node, a, b);
  if (op == "Pow") return power_of(a, b);
  if (op == "Min" || op == "And") return min(a, b);
  if (op == "Max" || op == "Or") return max(a, b);
  if (op == "Less") return is_less(a, b);
  if (op == "Greater") return is_less(b, a);
  if (op == "LessOrEqual") return 1 - is_less(b, a);
  if (op == "GreaterOrEqual") return 1 - is_less(a, b);
  if (op == "Equal") return is_equal(a, b);
  if (op == "Xor") return 1 - is_equal(a, b);
  return Size::unknown();
}

/// A float division by one whole number changes only the denominator.
void divide_floats(const Fact& a, const Fact& b, Fact& result) {
  if (b.elements->size() != 1 || a.elements->size() != small_count(*result.dims)) return;
  const auto divisor = b.elements->front().constant().value_or(0);
  if (divisor <= 0 || divisor > 1 << 20) return;
  result.elements = a.elements;
  for (Size& element : *result.elements) element = element * b.denominator;
  result.denominator = a.denominator * divisor;
}

void compute_elements(Step& step, Fact& result) {
  const Node node = step.node;
  const auto count = small_count(*result.dims);
  if (!count || !holds_sizes(node.output().dtype())) return;
  std::vector<const Fact*> operands;
  std::int64_t common = 1;
  for (std::size_t i = 0; i < step.input_count(); ++i) {
    const Fact* operand = step.small(i);
    // A float cannot hold a fraction such as 1/3, so further arithmetic on it would not be exact.
    if (operand == nullptr || operand->denominator > 1024 ||
        !std::has_single_bit(static_cast<std::uint64_t>(operand->denominator)))
      return;
    operands.push_back(operand);
    common = std::max(common, operand->denominator);
  }
  if (node.is("Div") && is_float(node.output().dtype())) {
    divide_floats(*operands[0], *operands[1], result);
    return;
  }
  if (common != 1 && (node.is("Pow") || node.is("Where"))) return;
  result.elements.emplace();
  for (std::size_t position = 0; position < *count; ++position) {
    const Ints index = index_at(position, *result.dims);
    const auto element = [&](std::size_t i) {
      const Fact& operand = *operands[i];
      if (operand.elements->empty()) return Size::unknown();
      return (*operand.elements)[position_of(index, *operand.dims)] *
             (common / operand.denominator);
    };
    Size value = node.is("Where") ? choose(element(0), element(1), element(2)) : element(0);
    for (std::size_t i = 1; i < operands.size() && !node.is("Where"); ++i)
      value = combine(node, value, element(i));
    result.elements->push_back(value);
  }
  if (is_float(node.output().dtype()))
    result.denominator = node.is("Mul") ? common * common : common;
}

/// Whether the operand is data, and the other plainly fits into it. Most nodes of a network are
/// like that, and need no new fact.
bool gives_the_shape(const Fact& operand, const Fact& other) {
  return operand.source == Source::data && !operand.elements && operand.dims && other.dims &&
         other.dims->size() <= operand.dims->size() &&
         std::equal(other.dims->rbegin(), other.dims->rend(), operand.dims->rbegin(),
                    [](Size small, Size large) { return small == large || small == 1; });
}

void broadcasting(Step& step) {
  // Before opset 7 the second operand could be lined up with any axis of the first.
  if (step.node.has_attr("broadcast")) return step.set_like(0);
  for (std::size_t i = 0; i < 2 && step.input_count() == 2; ++i) {
    if (gives_the_shape(step.input(i), step.input(1 - i))) return step.share(&step.input(i));
  }
  auto dims = step.broadcast(0, step.input_count());
  if (!dims) return;
  for (std::size_t i = 0; i < step.input_count(); ++i) {
    const Fact& operand = step.input(i);
    if (operand.source == Source::data && !operand.elements && operand.dims == dims)
      return step.set_like(i);
  }
  Fact result{.dims = std::move(dims)};
  compute_elements(step, result);
  step.set(std::move(result));
}

void unary(Step& step) { step.set_like(0); }

void rounding(Step& step) {
  const Node node = step.node;
  const Fact* x = step.small(0);
  const DType dtype = node.output().dtype();
  if (x == nullptr || !holds_sizes(dtype)) return step.set_like(0);
  const bool is_cast = node.is("Cast") || node.is("CastLike");
  const bool keeps_fraction =
      node.is("Neg") || node.is("Abs") || node.is("Relu") || (is_cast && is_float(dtype));
  Fact result = *x;
  if (!keeps_fraction) result.denominator = 1;
  for (Size& element : *result.elements) {
    if (node.is("Neg")) element = -element;
    if (node.is("Abs")) element = max(element, -element);
    if (node.is("Relu")) element = max(element, 0);
    if (node.is("Not")) element = 1 - element;
    if (node.is("Sign")) element = is_less(0, element) - is_less(element, 0);
    if (node.is("Floor")) element = floor_divide(element, x->denominator);
    if (node.is("Ceil")) element = ceil_divide(element, x->denominator);
    if (!is_cast) continue;
    if (dtype == DType::boolean) element = 1 - is_equal(element, 0);
    if (is_integer(dtype)) element = truncating_divide(element, x->denominator);
    const std::int64_t limit = dtype == DType::int32 ? INT32_MAX : 1 << 24;
    if (dtype != DType::int64 && (element.offset() > limit || element.offset() < -limit))
      element = Size::unknown();
  }
  step.set(std::move(result));
}

void clip(Step& step) {
  const Fact* x = step.small(0);
  if (x == nullptr || x->denominator != 1 || step.node.has_attr("min") || step.node.has_attr("max"))
    return step.set_like(0);
  Fact result = *x;
  for (const std::size_t i : {1U, 2U}) {
    if (!step.has(i)) continue;
    const auto limit = step.elements(i);
    if (!limit || limit->size() != 1) return step.set_like(0);
    for (Size& element : *result.elements)
      element = i == 1 ? max(element, limit->front()) : min(element, limit->front());
  }
  step.set(std::move(result));
}

void reduce(Step& step) {
  const Node node = step.node;
  const Dims* x = step.dims(0);
  if (x == nullptr) return;
  std::optional<std::vector<std::size_t>> axes;
  if (!node.op().starts_with("Arg")) {
    axes = step.axes(x->size(), 1);
  } else if (const auto axis = step.axis(x->size(), 0)) {
    axes = std::vector{*axis};
  }
  if (!axes) return;
  if (axes->empty() && node.int_attr("noop_with_empty_axes") == 1) return step.set_like(0);
  Fact result{.dims = Dims{}};
  for (std::size_t i = 0; i < x->size(); ++i) {
    const bool is_reduced = axes->empty() || std::ranges::count(*axes, i) > 0;
    if (!is_reduced || node.int_attr("keepdims") != 0)
      result.dims->push_back(is_reduced ? 1 : (*x)[i]);
  }
  const Fact* small = small_count(*result.dims) == 1 ? step.small(0) : nullptr;
  if (small != nullptr && !small->elements->empty() && is_integer(node.output().dtype()) &&
      holds_sizes(node.output().dtype())) {
    const Dims& all = *small->elements;
    const auto fold = [&](auto function) {
      result.elements = Dims{std::accumulate(all.begin() + 1, all.end(), all.front(), function)};
    };
    if (node.is("ReduceSum")) fold(std::plus{});
    if (node.is("ReduceProd")) fold(std::multiplies{});
    if (node.is("ReduceMin")) fold(min);
    if (node.is("ReduceMax")) fold(max);
  }
  step.set(std::move(result));
}

}  // namespace

bool is_elementwise(Node node) {
  const Transfer transfer = transfer_table().find(node.op());
  return transfer == broadcasting || transfer == rounding || transfer == clip || transfer == unary;
}

void add_elementwise(TransferTable& table) {
  table.add({"Add",        "And",         "BitShift", "BitwiseAnd", "BitwiseOr",
             "BitwiseXor", "Div",         "Equal",    "Greater",    "GreaterOrEqual",
             "Less",       "LessOrEqual", "Max",      "Mean",       "Min",
             "Mod",        "Mul",         "Or",       "Pow",        "Sub",
             "Sum",        "Where",       "Xor"},
            broadcasting);
  table.add({"Abs", "Cast", "CastLike", "Ceil", "Floor", "Neg", "Not", "Relu", "Sign"}, rounding);
  table.add({"Clip"}, clip);
  table.add({"Acos",
             "Acosh",
             "Asin",
             "Asinh",
             "Atan",
             "Atanh",
             "BitwiseNot",
             "Celu",
             "Cos",
             "Cosh",
             "Elu",
             "Erf",
             "Exp",
             "Expm1",
             "Gelu",
             "HardSigmoid",
             "HardSwish",
             "IsInf",
             "IsNaN",
             "LeakyRelu",
             "Log",
             "Log1p",
             "Mish",
             "Reciprocal",
             "Round",
             "Selu",
             "Shrink",
             "Sigmoid",
             "Sin",
             "Sinh",
             "Softplus",
             "Softsign",
             "Sqrt",
             "Swish",
             "Tan",
             "Tanh",
             "ThresholdedRelu"},
            unary);
  table.add({"Bernoulli",
             "CumProd",
             "CumSum",
             "DequantizeLinear",
             "DynamicQuantizeLinear",
             "EyeLike",
             "GroupNormalization",
             "Hardmax",
             "LRN",
             "LogCumSumExp",
             "LogSoftmax",
             "LpNormalization",
             "MeanVarianceNormalization",
             "PRelu",
             "QuantizeLinear",
             "RandomNormalLike",
             "RandomUniformLike",
             "ReverseSequence",
             "RotaryEmbedding",
             "Softmax",
             "TensorScatter",
             "Trilu"},
            [](Step& step) { step.set_like(0); });
  table.add({"Dropout"}, [](Step& step) {
    step.set_like(0, 0);
    step.set_like(0, 1);
  });
  table.add({"ArgMax", "ArgMin"}, reduce);
  for (const auto op : operators_with(Trait::reduces)) table.add({op}, reduce);
}

}  // namespace onnx_fix::sizes
