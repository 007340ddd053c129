#include "lib/compare/locate/effects.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <unordered_set>

namespace onnx_fix::verify {
namespace {

std::vector<Layer*> noisiest(std::vector<Layer>& layers) {
  std::vector<Layer*> chosen;
  for (Layer& layer : layers) {
    const bool is_noisy = layer.own.rms_error().value_or(0) > 0 && !layer.own.has_other_form();
    const Value theirs = layer.counterpart.value;
    if (is_noisy && theirs.dtype() == DType::float32 && theirs.producer()) chosen.push_back(&layer);
  }
  std::ranges::stable_sort(chosen, {}, [](const Layer* layer) { return own_snr_db(*layer); });
  std::unordered_set<const ValueData*> seen;
  std::erase_if(chosen,
                [&](Layer* layer) { return !seen.insert(layer->counterpart.value.data()).second; });
  constexpr std::size_t most_runs = 200;
  chosen.resize(std::min(chosen.size(), most_runs));
  return chosen;
}

/// Uniform, as the error of rounding is.
Array noise_like(const Layer& layer, std::mt19937& random) {
  Array noise{.dtype = DType::float32, .dims = layer.reference_dims};
  const double width = std::sqrt(12.0) * layer.own.rms_error().value_or(0);
  for (std::size_t i = noise.size(); i > 0; --i)
    noise.push_back(width * ((static_cast<double>(random()) * 0x1p-32) - 0.5));
  return noise;
}

}  // namespace

void measure_effects(const Side& reference, const DataSet& set, std::vector<Layer>& layers,
                     const VerifySettings& settings) {
  const std::vector<Layer*> chosen = noisiest(layers);
  DataSet quiet{.inputs = fitted_inputs(set.inputs, reference.interface())};
  const std::vector<Datum> inputs = quiet.inputs;
  Excerpt excerpt{.inputs = inputs, .outputs = reference.file().graph().outputs()};
  Array zero{.dtype = DType::float32};
  zero.push_back(0);
  for (const Layer* layer : chosen) {
    excerpt.disturbed.push_back(layer->counterpart.value);
    quiet.inputs.push_back({.name = noise_input(layer->counterpart.value), .arrays = {zero}});
  }
  if (chosen.empty()) return;
  const ExcerptFile file(reference.file().view(), excerpt);
  const auto run = [&](std::span<const DataSet> sets) {
    return reference.runner().execute(
        {.path = file.path(), .optimizes = false, .outputs = file.outputs()}, sets);
  };
  const Execution exact = run({&quiet, 1});
  if (!exact.ran(0)) return;
  std::size_t bytes_of_run = 0;
  for (const auto* data : {&inputs, &exact.runs[0].values}) {
    for (const Datum& datum : *data) {
      for (const Array& array : datum.arrays) bytes_of_run += array.bytes.size();
    }
  }

  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): runs must repeat
  for (std::size_t first = 0; first < chosen.size();) {
    settings.show_progress(fmt::format("weighing layer {} of {}", first + 1, chosen.size()));
    constexpr std::size_t most_bytes = std::size_t{32} << 20U;
    std::vector<DataSet> sets;
    for (std::size_t k = first, bytes = 0; k < chosen.size() && bytes < most_bytes; ++k) {
      Array& noise = sets.emplace_back(quiet).inputs[inputs.size() + k].arrays.front();
      noise = noise_like(*chosen[k], random);
      bytes += bytes_of_run + noise.bytes.size();
    }
    const Execution disturbed = run(sets);
    if (disturbed.timed_out) return;
    for (std::size_t k = 0; k < sets.size(); ++k) {
      std::optional<double>& least = chosen[first + k]->output_snr_db;
      for (const Datum& want : exact.runs[0].values) {
        const Datum* got = disturbed.value(k, want.name);
        const auto snr = got != nullptr ? Difference(*got, want, {}).snr_db() : std::nullopt;
        if (snr && (!least || *snr < *least)) least = snr;
      }
    }
    first += sets.size();
  }
}

}  // namespace onnx_fix::verify
