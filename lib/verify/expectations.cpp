#include "lib/verify/expectations.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "lib/verify/findings.h"

namespace onnx_fix::verify {
namespace {

struct Departure {
  Value value;
  std::string explanation;
};

/// The values of one set that are not as expected, in the order in which they are computed.
std::vector<Departure> departures_in(const DataSet& set, const Run& run, Graph graph,
                                     Tolerance tolerance) {
  std::vector<Departure> departures;
  for (const Datum& expected : set.expected) {
    const Datum* got = find_datum(run.values, expected.name);
    if (got == nullptr) continue;
    Difference difference(tolerance);
    difference.add(*got, expected, find_datum(set.allowances, expected.name));
    if (difference.is_within_tolerance()) continue;
    departures.push_back({graph.find(expected.name), difference.explanation()});
  }
  if (departures.size() < 2) return departures;
  std::unordered_map<const NodeData*, std::size_t> positions;
  std::size_t position = 0;
  for (const Node node : graph.nodes()) positions[node.data()] = ++position;
  std::ranges::stable_sort(departures, {}, [&](const Departure& departure) {
    return positions[departure.value.producer().data()];
  });
  return departures;
}

Finding departure_finding(const std::vector<Departure>& departures, const DataSet& set) {
  const Departure& first = departures.front();
  std::string message = fmt::format("\"{}\" is not what {} expects. It {}", first.value.name(),
                                    set.label, first.explanation);
  std::vector<std::string_view> outputs;
  for (const Departure& later : std::span(departures).subspan(1)) {
    if (later.value.is_graph_output()) outputs.push_back(later.value.name());
  }
  if (!outputs.empty()) {
    message += fmt::format(". It is the first value to depart, before the {} {}",
                           outputs.size() == 1 ? "output" : "outputs", fmt::join(outputs, ", "));
  }
  return finding_at(result_differs, first.value.producer(), message);
}

}  // namespace

Expectations judge_expectations(const RunnableModel& tested, const Trial& trial,
                                Tolerance tolerance) {
  using Outcome = report::Verification::Run::Outcome;
  Expectations result;
  std::set<const ValueData*> reported;
  for (std::size_t i = 0; i < trial.sets.size(); ++i) {
    const DataSet& set = trial.sets[i];
    result.runs.push_back({.inputs = set.label, .outcome = Outcome::fails});
    if (!trial.tested.ran(i)) continue;
    const std::vector<Departure> departures =
        departures_in(set, trial.tested.runs[i], tested.model().main_graph(), tolerance);
    result.runs.back().outcome = !departures.empty()    ? Outcome::differs
                                 : set.expected.empty() ? Outcome::runs
                                                        : Outcome::matches;
    if (!departures.empty() && reported.insert(departures.front().value.data()).second) {
      result.findings.push_back(departure_finding(departures, set));
    }
  }
  return result;
}

}  // namespace onnx_fix::verify
