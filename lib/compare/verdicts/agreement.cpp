#include "lib/compare/verdicts/agreement.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "lib/platform/error.h"

namespace onnx_fix::verify {
namespace {

/// The first change on a set that has no expected value to decide who is right.
std::optional<std::string> unwanted_change(const ComparedValue& value, const Trial& trial,
                                           const Criteria& criteria) {
  for (const std::size_t set : value.departing_sets) {
    if (find_datum(trial.sets[set].expected, value.name) != nullptr) continue;
    return fmt::format(
        "no repair should have changed \"{}\", but on {} the original {}. If the original is wrong "
        "there, give the right outputs with --test-data",
        value.name, trial.describe({set}), explain(value.differences.at(set), criteria));
  }
  return std::nullopt;
}

/// One line on the inner values that were expected, and one on those that a repair removed.
void describe_inner_values(const Trial& trial, std::vector<std::string>& details) {
  const Interface& interface = trial.tested.side->interface();
  std::set<std::string> matched;
  std::set<std::string> removed;
  for (const DataSet& set : trial.sets) {
    for (const Datum& expected : set.expected) {
      if (find_port(interface.outputs, expected.name) != nullptr) continue;
      (interface.inner_values.contains(expected.name) ? matched : removed).insert(expected.name);
    }
  }
  if (!matched.empty())
    details.push_back(fmt::format("inner values as expected: {}", matched.size()));
  if (!removed.empty()) {
    details.push_back(
        fmt::format("{}: not compared, since a repair removed it", fmt::join(removed, ", ")));
  }
}

}  // namespace

bool is_always_nan(const std::string& name, const Execution& execution) {
  bool has_nan = false;
  for (std::size_t set = 0; set < execution.runs.size(); ++set) {
    const Datum* value = execution.value(set, name);
    const auto is_empty = [](const Array& array) { return array.size() == 0; };
    if (value == nullptr || std::ranges::all_of(value->arrays, is_empty)) continue;
    if (!is_all_nan(*value)) return false;
    has_nan = true;
  }
  return has_nan;
}

std::vector<std::string> judge_agreement(const Trial& trial,
                                         const std::set<std::string>& corrected_values,
                                         Tolerance tolerance, Verdict& verdict) {
  const Side& tested = *trial.tested.side;
  // Both models quantise alike, so quantisation excuses no difference between them.
  const Criteria criteria{.tolerance = tolerance,
                          .precision = precision_of(tested.model(), Quantised::nothing)};
  // The report says how far the original is off, so the repaired model is the reference.
  const Comparison comparison =
      trial.original ? compare(trial.tested, *trial.original, trial.sets, criteria) : Comparison{};
  std::vector<std::string> faults;
  for (const std::string& name : trial.untouched_values) {
    const ComparedValue* value = comparison.find(name);
    if (auto fault = value != nullptr ? unwanted_change(*value, trial, criteria) : std::nullopt)
      faults.push_back(*std::move(fault));
  }
  describe_inner_values(trial, verdict.verification.details);

  std::vector<std::pair<std::string, std::string>> said;
  for (const Port& output : tested.interface().outputs) {
    const auto expects = [&](const DataSet& set) { return find_datum(set.expected, output.name); };
    if (trial.original && trial.original->timed_out && !std::ranges::all_of(trial.sets, expects))
      throw Error(tested.runner().too_slow("the original"));
    const ComparedValue* value = comparison.find(output.name);
    const bool is_corrected = corrected_values.contains(output.name);
    std::vector<std::string> clauses;
    if (std::ranges::any_of(trial.sets, expects))
      clauses.emplace_back("matches the expected output");
    if (value == nullptr) {
      if (clauses.empty() && trial.original) {
        clauses.emplace_back(
            "not compared, since the original does not run and no expected output was given");
      }
    } else if (value->is_random) {
      clauses.emplace_back("not compared with the original, since it depends on random numbers");
    } else if (value->departing_sets.empty()) {
      clauses.emplace_back(is_corrected ? "agrees with the original on these inputs"
                                        : "agrees with the original");
    } else if (auto fault = unwanted_change(*value, trial, criteria); fault && !is_corrected) {
      faults.push_back(*std::move(fault));
    } else {
      clauses.push_back("the original " + value->overall().extent());
    }
    if (is_always_nan(output.name, trial.tested)) clauses = {"not verified, since it is all NaN"};
    said.emplace_back(output.name, fmt::to_string(fmt::join(clauses, "; ")));
  }
  verdict.describe_outputs(said);
  return faults;
}

}  // namespace onnx_fix::verify
