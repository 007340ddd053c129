#include "lib/compare/value_stream.h"

#include <algorithm>
#include <utility>

#include "lib/platform/error.h"
#include "lib/sizes/sizes.h"

namespace onnx_fix::verify {
namespace {

constexpr std::size_t stretch_bytes = std::size_t{32} << 20U;

bool is_container(Value value) { return value.type().kind == Type::Kind::other; }

}  // namespace

ValueStream::ValueStream(ModelView source, Runner& onnxruntime, std::vector<Datum> inputs,
                         Float16 float16)
    : source_(source),
      runner_(onnxruntime),
      float16_(float16),
      flow_(source.model.main_graph(), inputs) {
  estimate_bytes(inputs);
  for (Datum& input : inputs) live_.emplace(input.name, std::move(input));
  plan_stretch();
}

void ValueStream::estimate_bytes(const std::vector<Datum>& inputs) {
  const sizes::Inference& inference = sizes::of(source_.model);
  sizes::Assignment assignment;
  std::size_t largest = 0;
  for (const Datum& input : inputs) {
    if (input.arrays.empty()) continue;
    const Array& array = input.arrays.front();
    largest = std::max(largest, array.bytes.size());
    for (const sizes::InputSize& size : inference.input_sizes()) {
      if (size.input.name() == input.name && size.axis < array.dims.size())
        assignment[size.symbol] = array.dims[size.axis];
    }
  }
  for (const Node node : flow_.steps()) {
    std::size_t bytes = 0;
    for (const Value output : node.outputs()) {
      if (!output) continue;
      const auto& dims = inference.dims(output);
      Ints known;
      for (const auto& size : dims.value_or(sizes::Dims{}))
        known.push_back(size.evaluate(assignment).value_or(-1));
      // A value whose size follows from the data is taken to be as large as any before it.
      const auto size = dims ? byte_size(DType::float32, known) : std::nullopt;
      largest = std::max(largest, size.value_or(0));
      bytes += size.value_or(largest);
    }
    bytes_.push_back(bytes);
  }
}

void ValueStream::plan_stretch() {
  start_ = end_;
  // The type of an empty sequence or optional cannot be told, so none crosses to the next stretch.
  Values containers;
  for (std::size_t bytes = 0; end_ < bytes_.size(); ++end_) {
    bytes += bytes_[end_];
    std::erase_if(containers, [&](Value value) { return !flow_.is_needed_from(value, end_); });
    if (end_ > start_ && bytes > stretch_bytes && containers.empty()) break;
    std::ranges::copy_if(flow_.steps()[end_].outputs(), std::back_inserter(containers),
                         is_container);
  }
}

std::vector<Datum> ValueStream::next(std::vector<Datum> substitutes) {
  const std::span<const Node> nodes = upcoming();
  Excerpt excerpt{.nodes = {nodes.begin(), nodes.end()}, .float16 = float16_};
  for (const Node node : nodes) {
    for (const Value output : node.outputs()) {
      if (output && flow_.is_needed_from(output, start_) && !is_container(output))
        excerpt.outputs.push_back(output);
    }
  }
  DataSet set{.inputs = substitutes};
  for (const Value input : flow_.inputs_of(nodes))
    set.inputs.push_back(live_.at(std::string(input.name())));
  excerpt.inputs = set.inputs;

  std::vector<Datum> values;
  if (!excerpt.outputs.empty()) {
    const ExcerptFile file(source_, excerpt);
    Execution execution = runner_.execute(
        {.path = file.path(), .optimizes = false, .outputs = file.outputs()}, {&set, 1});
    if (execution.timed_out) throw Error(runner_.too_slow("the model"));
    if (const RuntimeError* error = execution.error(0)) throw Error(error->text);
    values = std::move(execution.runs.front().values);
  }
  const Graph graph = source_.model.main_graph();
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i].name = excerpt.outputs[i].name();
    if (flow_.is_needed_from(excerpt.outputs[i], end_)) live_[values[i].name] = values[i];
  }
  for (Datum& substitute : substitutes) live_[substitute.name] = std::move(substitute);
  std::erase_if(live_, [&](const auto& entry) {
    return !flow_.is_needed_from(graph.find(entry.first), end_);
  });
  plan_stretch();
  return values;
}

void widen_float16(std::vector<Datum>& inputs) {
  for (Datum& input : inputs) {
    if (!input.arrays.empty() && input.arrays.front().dtype == DType::float16)
      convert_floats(input, DType::float32);
  }
}

}  // namespace onnx_fix::verify
