#include "passes/sizes/support/indices.h"

#include <algorithm>

namespace onnx_fix::passes {
namespace {

bool counts_up(const Tensor& indices, std::size_t components, const Count& count,
               const Example& example) {
  const auto length = example.value_of(count.length).constant();
  const auto stride = example.value_of(count.stride).constant().value_or(0);
  if (length != indices.dims[count.axis] || stride <= 0) return false;
  std::size_t inner = 1;
  for (std::size_t i = count.axis + 1; i < indices.dims.size(); ++i)
    inner *= static_cast<std::size_t>(indices.dims[i]);
  for (std::size_t i = 0; i < indices.ints.size(); ++i) {
    const std::size_t place = i / inner % static_cast<std::size_t>(*length);
    const std::int64_t first = indices.ints[i - place * inner];
    const bool is_counted = i % components == count.component;
    if (is_counted && (first < 0 || first / stride % *length != 0)) return false;
    const sizes::Size step = is_counted ? stride : 0;
    if (first + step * static_cast<std::int64_t>(place) != indices.ints[i]) return false;
  }
  return true;
}

}  // namespace

std::vector<std::vector<Count>> read_indices(const Tensor& indices, bool has_components,
                                             const std::vector<sizes::Dims>& indexed,
                                             const Example& example) {
  std::vector<std::vector<Count>> readings(1);
  const std::size_t axes = indices.dims.size() - (has_components ? 1 : 0);
  for (std::size_t component = 0; component < indexed.size(); ++component) {
    const sizes::Dims& factors = indexed[component];
    for (std::size_t i = 0; i < factors.size(); ++i) {
      if (!example.varies(factors[i])) continue;
      // A static factor outside a dynamic one would need another stride too.
      if (i > 0 && !example.varies(factors[i - 1])) return {};
      const sizes::Size stride = product(std::span(factors).subspan(i + 1));
      if (!factors[i].follows_from_inputs() || !stride.follows_from_inputs()) return {};
      std::vector<std::vector<Count>> longer;
      for (const auto& reading : readings) {
        for (std::size_t axis = 0; axis < axes; ++axis) {
          const Count count{axis, factors[i], stride, component};
          constexpr std::size_t max_readings = 8;
          if (longer.size() == max_readings ||
              std::ranges::count(reading, axis, &Count::axis) > 0 ||
              !counts_up(indices, indexed.size(), count, example))
            continue;
          longer.emplace_back(reading).push_back(count);
        }
      }
      readings = std::move(longer);
    }
  }
  return readings;
}

}  // namespace onnx_fix::passes
