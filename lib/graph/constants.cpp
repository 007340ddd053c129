#include "lib/graph/detail/constants.h"

#include "lib/graph/traits.h"

namespace onnx_fix {
namespace {

std::optional<double> uniform_source(Value value) {
  const auto* store = value.data()->graph->model->store;
  if (const auto* stored = stored_tensor(*value.data())) return uniform_element(*stored, store);
  if (value.producer().is("ConstantOfShape")) {
    if (!value.producer().has_attr("value")) return 0;
    const auto* fill = find_attribute(*value.producer().data(), "value");
    return fill != nullptr ? uniform_element(fill->t(), store) : std::nullopt;
  }
  const auto tensor = value.constant();
  if (!tensor || tensor->size() == 0 || tensor->dtype == DType::string) return std::nullopt;
  for (std::size_t i = 1; i < tensor->size(); ++i) {
    if (tensor->real(i) != tensor->real(0)) return std::nullopt;
  }
  return tensor->real(0);
}

}  // namespace

Known to_known(Tensor tensor) {
  Known known{.reals = std::move(tensor.reals), .strings = std::move(tensor.strings)};
  for (const auto element : tensor.ints) known.ints.push_back({.size = element});
  return known;
}

std::size_t size_of(const Known& known) {
  return known.ints.size() + known.reals.size() + known.strings.size();
}

const onnx::TensorProto* stored_tensor(const ValueData& value) {
  if (value.initializer != nullptr) {
    const bool can_be_fed = value.is_input && (value.graph->model->proto->ir_version() >= 4 ||
                                               value.graph->model->proto->ir_version() == 0);
    return can_be_fed ? nullptr : value.initializer;
  }
  if (!Node(value.producer).is("Constant")) return nullptr;
  const auto* attribute = find_attribute(*value.producer, "value");
  return attribute != nullptr && attribute->has_t() ? &attribute->t() : nullptr;
}

const Known* known_elements(ValueData& value) {
  // An initializer that is also an input stops being a constant when the IR version is raised.
  if (value.known &&
      (!value.is_input || value.initializer == nullptr || stored_tensor(value) != nullptr))
    return value.known.get();
  value.known = nullptr;
  const auto* stored = stored_tensor(value);
  auto tensor =
      stored != nullptr ? decode_tensor(*stored, value.graph->model->store) : std::nullopt;
  if (tensor) value.known = std::make_shared<Known>(to_known(std::move(*tensor)));
  return value.known.get();
}

std::optional<Tensor> to_tensor(Value value, const Known* known) {
  auto dims = known != nullptr ? value.static_shape() : std::nullopt;
  if (!dims || element_count(*dims) != static_cast<std::int64_t>(size_of(*known))) {
    return std::nullopt;
  }
  Tensor tensor{value.dtype(), std::move(*dims), {}, known->reals, known->strings};
  for (const Dim& element : known->ints) {
    if (!element.size) return std::nullopt;
    tensor.ints.push_back(*element.size);
  }
  return tensor;
}

std::optional<double> Value::uniform() const {
  constexpr int max_steps = 256;  // a graph may have a cycle
  std::vector<DType> casts;
  Value source = *this;
  for (int step = 0; step < max_steps && !source.constant(); ++step) {
    const Node producer = source.producer();
    const bool is_cast = producer.is("Cast") || producer.is("CastLike");
    if (!is_cast && !has_trait(producer, Trait::rearranges)) break;
    if (is_cast) casts.push_back(source.dtype());
    source = producer.input(0);
  }
  auto number = source ? uniform_source(source) : std::nullopt;
  for (auto cast = casts.rbegin(); number && cast != casts.rend(); ++cast) {
    const bool is_exact = bit_width(*cast) >= (is_float(*cast) ? 16 : 8) && !is_complex(*cast);
    if (is_exact) number = Tensor::of_reals(*cast, {}, {*number}).real(0);
    if (!is_exact && *number != 0 && *number != 1) return std::nullopt;
  }
  return number;
}

}  // namespace onnx_fix
