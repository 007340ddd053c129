#include "lib/compare/locate/counterparts.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <ranges>
#include <unordered_set>

#include "lib/compare/locate/sketch.h"
#include "lib/compare/value_stream.h"
#include "lib/graph/traits.h"

namespace onnx_fix::verify {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
// Ratios of noise to signal: of the same value, and of one that may be after a lossy step.
constexpr double same_value = 1e-6;
constexpr double similar_value = 0.03;

/// What a run of one model computed.
struct Sketches {
  Sketches(const Side& side, const DataSet& set) : graph(side.file().graph()) {
    const std::vector<Datum> inputs = fitted_inputs(set.inputs, side.interface());
    add(inputs);
    ValueStream stream(side.file().view(), side.runner(), inputs, Float16::rounded);
    while (!stream.upcoming().empty()) add(stream.next());
  }

  void add(const std::vector<Datum>& data) {
    for (const Datum& datum : data) {
      if (datum.is_sequence || datum.arrays.size() != 1 || !datum.arrays[0].is_numeric()) continue;
      values.push_back(graph.find(datum.name));
      by_value.emplace(values.back().data(), Sketch(datum.arrays[0]));
    }
  }

  [[nodiscard]] const Sketch* of(Value value) const {
    const auto found = by_value.find(value.data());
    return found == by_value.end() ? nullptr : &found->second;
  }

  Graph graph;
  /// In the order in which they are computed.
  Values values;
  std::unordered_map<const ValueData*, Sketch> by_value;
};

/// A quantiser may leave a Relu to the clipping that follows, so only the result of that is whole.
bool is_about_to_be_quantised(Value value) {
  const auto uses = value.uses();
  return !value.is_graph_output() && !uses.empty() &&
         std::ranges::all_of(uses, [](Use use) { return use.node.op() == "QuantizeLinear"; });
}

class Matcher {
 public:
  Matcher(const Side& reference, const Side& tested, const DataSet& set)
      : theirs_(reference, set), ours_(tested, set) {
    for (const Value value : theirs_.values) {
      const Sketch& sketch = *theirs_.of(value);
      if (is_float(sketch.dtype) && sketch.energy > 0) by_size_.emplace(sketch.size, value);
    }
  }

  Counterparts match() && {
    for (const Value value : ours_.values) match_from_inputs(value);
    for (const Value value : std::views::reverse(ours_.values)) match_inputs_of(value);
    return std::move(pairs_);
  }

 private:
  [[nodiscard]] Value counterpart(Value value) const {
    for (; value; value = is_conversion(value.producer()) ? value.producer().input(0) : Value{}) {
      if (const auto found = pairs_.find(value.data()); found != pairs_.end())
        return found->second.value;
    }
    return {};
  }

  [[nodiscard]] bool are_alike(Value ours, Value theirs) const {
    const Sketch* other = theirs_.of(theirs);
    return other != nullptr && is_float(other->dtype) == is_float(ours_.of(ours)->dtype);
  }

  /// The ratio of noise to signal, or any larger number once that exceeds `bound`.
  [[nodiscard]] double noise(Value ours, Value theirs, double bound = unbounded) const {
    const Sketch& want = *theirs_.of(theirs);
    const double distance =
        ours_.of(ours)->distance(want, bound == unbounded ? bound : bound * want.energy);
    return distance == 0 ? 0 : distance / want.energy;
  }

  void pair(Value ours, Value theirs) {
    const Sketch& own = *ours_.of(ours);
    const double ratio = noise(ours, theirs);
    const bool fits = own.dims == theirs_.of(theirs)->dims || ratio <= similar_value;
    pairs_[ours.data()] = {.value = theirs,
                           .snr_db = -10 * std::log10(ratio),
                           .dtype = own.dtype,
                           .dims = own.dims,
                           .is_exchangeable = fits};
    claimed_.insert(theirs.data());
  }

  /// The value of the same name, and those that the same operator computes from the same values.
  [[nodiscard]] Values likely_counterparts(Value value, const Values& upstream) const {
    const Value source = unconverted(value);
    const Node node = source.producer();
    Values found;
    for (const Value own : {value, source}) {
      const Value named = theirs_.graph.find(own.name());
      if (!are_alike(value, named)) continue;
      if (named.producer().op() == own.producer().op() ||
          theirs_.of(named)->size == ours_.of(value)->size)
        found.push_back(named);
    }
    if (upstream.empty() || std::ranges::count(upstream, Value{}) > 0) return found;
    const Values outputs = node.outputs();
    const auto position =
        static_cast<std::size_t>(std::ranges::find(outputs, source) - outputs.begin());
    for (const Use use : upstream.front().uses()) {
      const Value placed = use.node.output(position);
      const auto is_read = [&](Value read) {
        return std::ranges::count(use.node.inputs(), read) > 0;
      };
      if (use.node.op() == node.op() && are_alike(value, placed) &&
          !claimed_.contains(placed.data()) && std::ranges::all_of(upstream, is_read))
        found.push_back(placed);
    }
    return found;
  }

  void match_from_inputs(Value value) {
    if (value.is_graph_input() || value.is_graph_output()) {
      const Value named = theirs_.graph.find(value.name());
      if (theirs_.of(named) != nullptr) pair(value, named);
      return;
    }
    if (is_about_to_be_quantised(value)) return;
    const Node node = unconverted(value).producer();
    Values upstream;
    for (const Value input : node.inputs()) {
      if (ours_.of(input) != nullptr) upstream.push_back(counterpart(input));
    }
    Value best;
    double least = unbounded;
    for (const Value likely : likely_counterparts(value, upstream)) {
      if (const double ratio = noise(value, likely); !best || ratio < least) {
        best = likely;
        least = ratio;
      }
    }
    // A node that should compute something and passes its input on must not pass for that input.
    const bool must_compute = best && !has_trait(node, Trait::reshapes);
    bool is_guess = false;
    double bound = best ? std::min(least / 4, same_value) : similar_value;
    const auto [first, last] = by_size_.equal_range(ours_.of(value)->size);
    for (auto entry = first; entry != last && bound > 0 && is_float(ours_.of(value)->dtype);
         ++entry) {
      const Value twin = entry->second;
      const double ratio = noise(value, twin, bound);
      const bool is_taken = ratio > same_value
                                ? claimed_.contains(twin.data())
                                : must_compute && std::ranges::count(upstream, twin) > 0;
      if (ratio >= bound || is_taken) continue;
      best = twin;
      bound = least = ratio;
      is_guess = ratio > same_value;
    }
    if (!best) return;
    // A part of a formula may resemble its result, which only now appears.
    const auto earlier = guesses_.find(best.data());
    if (earlier != guesses_.end() && least < noise(earlier->second, best) / 4)
      pairs_.erase(earlier->second.data());
    pair(value, best);
    if (!is_guess) return;
    guesses_[best.data()] = value;
    claimed_.erase(best.data());
  }

  /// After a fault the numbers match nothing, and only the way back from the outputs is left.
  void match_inputs_of(Value value) {
    const auto found = pairs_.find(value.data());
    if (found == pairs_.end() || noise(value, found->second.value) <= same_value) return;
    const Node ours = value.producer();
    const Node theirs = found->second.value.producer();
    if (ours.op() != theirs.op()) return;
    for (const Value input : ours.inputs()) {
      const Value known = counterpart(input);
      // A faulty node that passes its input on has been taken for that input.
      const bool is_mistaken = known && !is_conversion(input.producer()) &&
                               known == counterpart(input.producer().input(0)) &&
                               std::ranges::count(theirs.inputs(), known) == 0;
      if (ours_.of(input) == nullptr || (known && !is_mistaken)) continue;
      for (const Value other : theirs.inputs()) {
        if (!are_alike(input, other) || claimed_.contains(other.data())) continue;
        pair(input, other);
        break;
      }
    }
  }

  Sketches theirs_;
  Sketches ours_;
  /// The reference's floats, by their number of elements.
  std::multimap<std::size_t, Value> by_size_;
  Counterparts pairs_;
  std::unordered_set<const ValueData*> claimed_;
  /// Pairs that rest on similar numbers alone, by the reference's value.
  std::unordered_map<const ValueData*, Value> guesses_;
};

}  // namespace

bool is_conversion(Node node) {
  if (node.op() == "QuantizeLinear" || node.op() == "DequantizeLinear") return true;
  return node.is("Cast") && is_float(node.input(0).dtype()) && is_float(node.output().dtype());
}

Value unconverted(Value value) {
  while (is_conversion(value.producer())) value = value.producer().input(0);
  return value;
}

Counterparts find_counterparts(const Side& reference, const Side& tested, const DataSet& set) {
  return Matcher(reference, tested, set).match();
}

}  // namespace onnx_fix::verify
