#include "passes/sizes/support/evaluator.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "lib/graph/traits.h"

namespace onnx_fix::passes {
namespace {

/// The element that broadcasting puts at a position of the result.
double broadcast_element(const Tensor& tensor, const Ints& dims, std::int64_t position) {
  std::int64_t own = 0;
  std::int64_t stride = 1;
  for (std::size_t back = 1; back <= std::min(tensor.dims.size(), dims.size()); ++back) {
    const std::int64_t size = tensor.dims[tensor.dims.size() - back];
    own += position % dims[dims.size() - back] % size * stride;
    position /= dims[dims.size() - back];
    stride *= size;
  }
  return tensor.real(static_cast<std::size_t>(own));
}

/// Only operations that every runtime rounds alike. NaN for any other.
double apply_operator(std::string_view op, double a, double b, bool is_whole) {
  if (op == "Add") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul") return a * b;
  if (op == "Div") return is_whole ? std::trunc(a / b) : a / b;
  if (op == "Min") return std::min(a, b);
  if (op == "Max") return std::max(a, b);
  if (op == "Neg") return -a;
  if (op == "Sqrt") return std::sqrt(a);
  if (op == "Reciprocal") return 1 / a;
  if (op == "Floor") return std::floor(a);
  if (op == "Ceil") return std::ceil(a);
  if (op == "Round") return std::nearbyint(a);
  if (op == "Cast") return is_whole ? std::trunc(a) : a;
  return op == "Pow" && b == 0.5 && !is_whole ? std::sqrt(a) : std::nan("");
}

}  // namespace

std::optional<Tensor> Evaluator::value_of(Value value) {
  const sizes::Fact& fact = inference_.fact(value);
  const auto dims = fact.dims ? constants_of(*fact.dims) : std::nullopt;
  if (!dims || fact.source != sizes::Source::constants) return std::nullopt;
  if (auto tensor = value.constant()) return tensor;
  const auto elements = inference_.elements(value);
  if (auto numbers = elements ? constants_of(*elements) : std::nullopt)
    return Tensor::of_ints(value.dtype(), *dims, std::move(*numbers));

  constexpr std::int64_t max_elements = 1 << 20;
  constexpr int max_depth = 32;
  const auto count = product(*fact.dims).constant().value_or(0);
  if (count < 1 || count > max_elements || depth_ > max_depth) return std::nullopt;
  if (const auto found = known_.find(value.data()); found != known_.end()) return found->second;
  known_[value.data()] = std::nullopt;
  ++depth_;
  auto tensor = value.producer().is("Concat") ? join(value.producer(), *dims)
                                              : compute(value.producer(), *dims);
  --depth_;
  return known_[value.data()] = std::move(tensor);
}

std::optional<Tensor> Evaluator::join(Node concat, const Ints& dims) {
  const auto axis = sizes::axis_in(concat.int_attr("axis").value_or(0), dims.size());
  if (!axis || concat.fault() || concat.output().dtype() != DType::int64) return std::nullopt;
  std::vector<Ints> parts;
  for (const Value input : concat.inputs()) {
    auto part = value_of(input);
    if (!part) return std::nullopt;
    parts.push_back(std::move(part->ints));
  }
  std::ptrdiff_t rows = 1;
  for (std::size_t i = 0; i < *axis; ++i) rows *= dims[i];
  Tensor joined{DType::int64, dims};
  for (std::ptrdiff_t row = 0; row < rows; ++row) {
    for (const Ints& part : parts) {
      const auto width = std::ssize(part) / rows;
      joined.ints.insert(joined.ints.end(), part.begin() + row * width,
                         part.begin() + (row + 1) * width);
    }
  }
  const sizes::Size count = product(sizes::Dims(dims.begin(), dims.end()));
  return count == std::ssize(joined.ints) ? std::optional(std::move(joined)) : std::nullopt;
}

std::optional<Tensor> Evaluator::compute(Node node, const Ints& dims) {
  const DType dtype = node.output().dtype();
  auto a = node.domain().empty() && !node.fault() ? value_of(node.input(0)) : std::nullopt;
  if (!a || a->size() == 0 || a->dtype == DType::string) return std::nullopt;
  const std::int64_t count = product(sizes::Dims(dims.begin(), dims.end())).offset();
  if (has_trait(node, Trait::reshapes)) {
    a->dims = dims;
    return std::cmp_equal(a->size(), count) ? a : std::nullopt;
  }
  const auto b = node.input(1) ? value_of(node.input(1)) : a;
  const bool is_whole = dtype == DType::int64;
  if (!b || b->size() == 0 || b->dtype == DType::string || node.input(2) ||
      (!is_whole && dtype != DType::float32 && dtype != DType::float64))
    return std::nullopt;
  std::vector<double> results;
  for (std::int64_t i = 0; i < count; ++i) {
    const double x = broadcast_element(*a, dims, i);
    const double y = broadcast_element(*b, dims, i);
    results.push_back(node.is("Expand") ? x : apply_operator(node.op(), x, y, is_whole));
    // Beyond this a double holds no int64 exactly. The test also refuses NaN.
    if (!(std::abs(results.back()) + std::abs(x) + std::abs(y) < 1e15)) return std::nullopt;
  }
  return Tensor::of_reals(dtype, dims, std::move(results));
}

}  // namespace onnx_fix::passes
