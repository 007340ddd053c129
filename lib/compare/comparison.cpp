#include "lib/compare/comparison.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <unordered_map>

#include "lib/instrument/reach.h"

namespace onnx_fix::verify {
namespace {

Datum excusing_non_finite(const Datum& reference) {
  Datum allowance;
  for (const Array& array : reference.arrays) {
    Array& excuse =
        allowance.arrays.emplace_back(Array{.dtype = DType::float32, .dims = array.dims});
    for (std::size_t i = 0, size = array.is_numeric() ? array.size() : 0; i < size; ++i)
      excuse.push_back(std::isfinite(array.real(i)) ? 0 : std::numeric_limits<double>::infinity());
  }
  return allowance;
}

/// Moves each float by a few units in its last place.
DataSet jittered(const DataSet& set, std::mt19937& random) {
  DataSet moved{.inputs = set.inputs};
  for (Datum& input : moved.inputs) {
    for (Array& array : input.arrays) {
      if (!is_float(array.dtype) || !array.is_numeric()) continue;
      const double unit = array.dtype == DType::float64   ? 0x1p-52
                          : array.dtype == DType::float32 ? 0x1p-23
                          : array.dtype == DType::float16 ? 0x1p-10
                                                          : 0x1p-7;
      Array other{.dtype = array.dtype, .dims = array.dims};
      for (std::size_t i = 0, size = array.size(); i < size; ++i)
        other.push_back(array.real(i) * (1 + unit * (static_cast<double>(random() % 5) - 2)));
      array = std::move(other);
    }
  }
  return moved;
}

/// A small output may be a signal, or what rounding left when large terms cancelled. Only the
/// second moves by its own size when the inputs move in their last places.
class RoundingNoise {
 public:
  RoundingNoise(const Side* side, std::span<const DataSet> sets) : side_(side), sets_(sets) {}

  /// `values` are all that may be asked for on that set.
  double of(const std::string& name, std::size_t set, const std::vector<Datum>& values) {
    if (side_ == nullptr) return 0;
    constexpr std::size_t tries = 4;
    const auto [entry, is_new] = results_.try_emplace(set);
    if (is_new) {
      std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): runs must repeat
      std::vector<DataSet> sets{{.inputs = sets_[set].inputs}};
      while (sets.size() <= tries) sets.push_back(jittered(sets_[set], random));
      std::vector<std::string> inner;
      for (const Datum& value : values) {
        if (side_->interface().inner_values.contains(value.name)) inner.push_back(value.name);
      }
      entry->second = side_->run(sets, inner);
    }
    double moved = 0;
    const Datum* still = entry->second.value(0, name);
    for (std::size_t k = 1; k <= tries && still != nullptr; ++k) {
      if (const Datum* other = entry->second.value(k, name))
        moved = std::max(moved, Difference(*other, *still, {}).max_error().value_or(0));
    }
    constexpr double margin = 4;
    return margin * moved;
  }

 private:
  const Side* side_;
  std::span<const DataSet> sets_;
  std::map<std::size_t, Results> results_;
};

void sort_as_computed(std::vector<ComparedValue>& values, Graph graph) {
  if (values.size() < 2) return;
  std::unordered_map<const NodeData*, std::size_t> positions;
  std::size_t position = 0;
  for (const Node node : graph.nodes()) positions[node.data()] = ++position;
  std::ranges::stable_sort(values, {}, [&](const ComparedValue& value) {
    return positions[graph.find(value.name).producer().data()];
  });
}

}  // namespace

std::optional<double> Criteria::min_snr_db() const {
  if (tolerance.min_snr_db) return tolerance.min_snr_db;
  if (precision == Precision::full || tolerance.relative || tolerance.absolute) return std::nullopt;
  return bounds_of(precision).output;
}

bool Criteria::accepts(const Difference& difference) const {
  if (tolerance.min_snr_db) return difference.reaches_snr(*tolerance.min_snr_db);
  if (difference.is_within_tolerance()) return true;
  const auto bound = min_snr_db();
  // Rounding spreads its noise. A few elements that are far off are a fault, whatever the ratio.
  constexpr double peak_factor = 4;
  return bound && difference.reaches_snr(*bound) &&
         difference.worst_share() <= peak_factor * std::pow(10, -*bound / 20);
}

Difference ComparedValue::overall() const {
  Difference all;
  for (const auto& [set, difference] : differences) all.merge(difference);
  return all;
}

const ComparedValue* Comparison::find(const std::string& name) const {
  const auto found = std::ranges::find(values, name, &ComparedValue::name);
  return found == values.end() ? nullptr : &*found;
}

std::vector<const ComparedValue*> Comparison::departing(std::size_t set) const {
  std::vector<const ComparedValue*> found;
  for (const ComparedValue& value : values) {
    if (value.departing_sets.contains(set)) found.push_back(&value);
  }
  return found;
}

Comparison compare(const Results& want, const Results& got, std::span<const DataSet> sets,
                   const Criteria& criteria) {
  const std::set<std::string> random =
      got.side != nullptr ? random_values(got.side->model()) : std::set<std::string>{};
  const bool is_tested_here = got.side != nullptr && got.side->is_in_onnxruntime();
  RoundingNoise noise(is_tested_here ? got.side : want.side, sets);
  Comparison comparison;
  std::unordered_map<std::string, std::size_t> places;
  for (std::size_t set = 0; set < sets.size(); ++set) {
    if (!got.ran(set)) continue;
    for (const Datum& given : got.runs[set].values) {
      const std::string& name = given.name;
      const Datum* wanted = want.value(set, name);
      if (wanted == nullptr) continue;
      const auto [place, is_new] = places.try_emplace(name, comparison.values.size());
      if (is_new) comparison.values.push_back({.name = name});
      ComparedValue& value = comparison.values[place->second];

      const bool is_expected = criteria.is_expected && find_datum(sets[set].expected, name);
      std::optional<Datum> converted;
      if (criteria.converts_floats && !wanted->arrays.empty())
        convert_floats(converted.emplace(given), wanted->arrays.front().dtype);
      std::optional<Datum> excuse;
      if (criteria.excuses_non_finite && !is_expected) excuse = excusing_non_finite(*wanted);
      const Datum* allowance = is_expected ? find_datum(sets[set].allowances, name)
                               : excuse    ? &*excuse
                                           : nullptr;
      const auto measure = [&](double rounding) {
        return Difference(converted ? *converted : given, *wanted, criteria.tolerance, allowance,
                          rounding);
      };
      Difference difference = measure(0);
      if (!is_expected && random.contains(name)) {
        value.is_random = true;
        continue;
      }
      if (!criteria.accepts(difference) && difference.is_outside_by_scale())
        difference = measure(noise.of(name, set, got.runs[set].values));
      if (!criteria.accepts(difference)) value.departing_sets.insert(set);
      value.differences.emplace(set, std::move(difference));
    }
  }
  if (got.side != nullptr) sort_as_computed(comparison.values, got.side->file().graph());
  return comparison;
}

}  // namespace onnx_fix::verify
