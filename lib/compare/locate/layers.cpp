#include "lib/compare/locate/layers.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "lib/compare/locate/sketch.h"
#include "lib/compare/value_stream.h"

namespace onnx_fix::verify {
namespace {

/// Runs the reference just far enough ahead, and keeps only the values that are still wanted.
class ReferenceValues {
 public:
  ReferenceValues(const Side& side, const DataSet& set, const Counterparts& counterparts)
      : stream_(side.file().view(), side.runner(), fitted_inputs(set.inputs, side.interface()),
                Float16::rounded) {
    for (const auto& [ours, counterpart] : counterparts) ++wanted_[counterpart.value.name()];
    keep(fitted_inputs(set.inputs, side.interface()));
  }

  Datum take(Value value) {
    const std::string name(value.name());
    while (!held_.contains(name) && !stream_.upcoming().empty()) keep(stream_.next());
    if (--wanted_[value.name()] > 0) return held_.at(name);
    Datum last = std::move(held_.at(name));
    held_.erase(name);
    return last;
  }

 private:
  void keep(std::vector<Datum> values) {
    for (Datum& value : values) {
      if (wanted_.contains(value.name)) held_.emplace(value.name, std::move(value));
    }
  }

  ValueStream stream_;
  std::unordered_map<std::string_view, int> wanted_;
  std::map<std::string, Datum> held_;
};

/// A fill would be all of the signal, and hide what became of the other elements.
void clear_shared_fills(Array& got, Array& want) {
  if (got.dims != want.dims || !is_float(got.dtype) || got.dtype != want.dtype) return;
  const auto width = static_cast<std::size_t>(bit_width(got.dtype) / 8);
  for (std::size_t i = 0, size = want.size(); i < size; ++i) {
    if (!(want.real(i) <= highest_fill && got.real(i) <= highest_fill)) continue;
    for (Array* array : {&got, &want}) array->bytes.replace(i * width, width, width, '\0');
  }
}

Layer layer_of(Value value, const Counterpart& counterpart, Datum got, Datum want,
               const Criteria& criteria) {
  const Ints reference_dims = want.arrays.front().dims;
  if (counterpart.is_exchangeable) want.arrays.front().dims = counterpart.dims;
  convert_floats(got, want.arrays.front().dtype);
  clear_shared_fills(got.arrays.front(), want.arrays.front());
  Layer layer{.value = value,
              .counterpart = counterpart,
              .own = Difference(got, want, criteria.tolerance),
              .reference_dims = reference_dims};
  layer.is_broken = criteria.precision == Precision::full
                        ? !criteria.accepts(layer.own)
                        : !layer.own.is_within_tolerance() &&
                              !layer.own.reaches_snr(bounds_of(criteria.precision).layer);
  return layer;
}

}  // namespace

std::vector<Layer> measure_layers(const Side& reference, const Side& tested, const DataSet& set,
                                  const Criteria& criteria, const VerifySettings& settings) {
  settings.show_progress("matching the inner values of both models");
  const Counterparts counterparts = find_counterparts(reference, tested, set);
  ReferenceValues theirs(reference, set, counterparts);
  ValueStream ours(tested.file().view(), tested.runner(),
                   fitted_inputs(set.inputs, tested.interface()), Float16::rounded);
  std::vector<Layer> layers;
  while (!ours.upcoming().empty()) {
    settings.show_progress(
        fmt::format("measuring layer {} of {}", layers.size() + 1, counterparts.size()));
    std::map<std::string, Datum> wanted;
    std::vector<Datum> substitutes;
    for (const Node node : ours.upcoming()) {
      for (const Value output : node.outputs()) {
        const auto found = counterparts.find(output.data());
        if (found == counterparts.end()) continue;
        const Counterpart& counterpart = found->second;
        Datum& want = wanted[std::string(output.name())] = theirs.take(counterpart.value);
        want.name = output.name();
        if (!counterpart.is_exchangeable) continue;
        // An integer may be a size or an index that fits only its own model.
        if (!is_float(counterpart.dtype) || !is_float(want.arrays.front().dtype)) continue;
        convert_floats(substitutes.emplace_back(want), counterpart.dtype);
        substitutes.back().arrays.front().dims = counterpart.dims;
      }
    }
    for (Datum& got : ours.next(std::move(substitutes))) {
      auto want = wanted.extract(got.name);
      if (want.empty()) continue;
      const Value value = tested.file().graph().find(got.name);
      layers.push_back(layer_of(value, counterparts.at(value.data()), std::move(got),
                                std::move(want.mapped()), criteria));
    }
  }
  return layers;
}

double own_snr_db(const Layer& layer) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (layer.own.has_other_form()) return -infinity;
  return layer.own.snr_db().value_or(layer.own.is_within_tolerance() ? infinity : -infinity);
}

const Layer* first_to_depart(const std::vector<Layer>& layers, const Flow& flow,
                             const Values& outputs) {
  // What differs before a value that agrees again is another way to the same result.
  double agreeing_db = 80;
  for (const Layer& layer : layers) {
    constexpr double margin_db = 30;
    if (std::ranges::count(outputs, layer.value) > 0)
      agreeing_db = std::max(agreeing_db, layer.counterpart.snr_db + margin_db);
  }
  std::unordered_set<const ValueData*> agreeing;
  for (const Layer& layer : layers) {
    if (layer.counterpart.snr_db > agreeing_db && !layer.is_broken)
      agreeing.insert(layer.value.data());
  }
  std::unordered_set<const NodeData*> cone;
  for (const Node node :
       flow.cone_of(outputs, [&](Value v) { return agreeing.contains(v.data()); }))
    cone.insert(node.data());

  const Layer* worst = nullptr;
  for (const Layer& layer : layers) {
    if (!cone.contains(layer.value.producer().data())) continue;
    if (layer.is_broken) return &layer;
    if (worst == nullptr || own_snr_db(layer) < own_snr_db(*worst)) worst = &layer;
  }
  return worst;
}

Nodes nodes_of(const Layer& layer, const std::vector<Layer>& layers, const Flow& flow) {
  std::unordered_set<const ValueData*> ends;
  for (const Layer& other : layers) ends.insert(other.value.data());
  return flow.cone_of({layer.value}, [&](Value value) { return ends.contains(value.data()); });
}

}  // namespace onnx_fix::verify
