#include "lib/verify/agreement.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <utility>

#include "lib/platform/error.h"
#include "lib/verify/data_flow.h"

namespace onnx_fix::verify {
namespace {

/// NaN equals NaN, so it means little that such an output agrees with the original.
bool is_all_nan(const std::string& name, const Execution& execution) {
  std::size_t count = 0;
  for (const Run& run : execution.runs) {
    if (run.error) continue;
    for (const Array& array : find_datum(run.values, name)->arrays) {
      if (!array.is_numeric()) return false;
      for (std::size_t i = 0; i < array.size(); ++i) {
        if (!std::isnan(array.real(i))) return false;
      }
      count += array.size();
    }
  }
  return count > 0;
}

/// How far the original's value is from the tested model's, over the sets that both ran on.
struct Comparison {
  Difference overall;
  /// The same, on the sets that have no expected value for it.
  Difference undecided;
  std::size_t compared = 0;
  std::size_t expected = 0;
};

Comparison compare_with_original(const std::string& name, const Trial& trial, Tolerance tolerance) {
  Comparison comparison{.overall = Difference(tolerance), .undecided = Difference(tolerance)};
  for (std::size_t i = 0; i < trial.sets.size(); ++i) {
    const bool is_expected = find_datum(trial.sets[i].expected, name) != nullptr;
    comparison.expected += is_expected ? 1 : 0;
    const Datum* got = trial.tested.value(i, name);
    const Datum* before = trial.original ? trial.original->value(i, name) : nullptr;
    if (got == nullptr || before == nullptr) continue;
    ++comparison.compared;
    comparison.overall.add(*before, *got);
    if (!is_expected) comparison.undecided.add(*before, *got);
  }
  return comparison;
}

std::string unwanted_change(const std::string& name, const Comparison& comparison) {
  return fmt::format("no repair should have changed \"{}\", but the original {}", name,
                     comparison.undecided.explanation());
}

/// One line on the inner values that were expected, and one on those that a repair removed.
void describe_inner_values(const RunnableModel& tested, const Trial& trial, Agreement& agreement) {
  std::set<std::string> matched;
  std::set<std::string> removed;
  for (const DataSet& set : trial.sets) {
    for (const Datum& expected : set.expected) {
      if (find_port(tested.interface().outputs, expected.name) != nullptr) continue;
      (tested.interface().inner_values.contains(expected.name) ? matched : removed)
          .insert(expected.name);
    }
  }
  if (!matched.empty()) {
    agreement.details.push_back(fmt::format("inner values as expected: {}", matched.size()));
  }
  if (!removed.empty()) {
    agreement.details.push_back(
        fmt::format("{}: not compared, since a repair removed it", fmt::join(removed, ", ")));
  }
}

}  // namespace

Agreement judge_agreement(const RunnableModel& tested, const Trial& trial,
                          const std::set<std::string>& corrected_values,
                          const VerifySettings& settings) {
  Agreement agreement;
  for (const std::string& name : trial.untouched_values) {
    const Comparison comparison = compare_with_original(name, trial, settings.tolerance);
    if (!comparison.undecided.is_within_tolerance()) {
      agreement.faults.push_back(unwanted_change(name, comparison));
    }
  }
  describe_inner_values(tested, trial, agreement);

  const std::set<std::string> random = random_values(tested.model());
  // Outputs with the same verdict share a line.
  std::vector<std::pair<std::string, std::string>> lines;
  for (const Port& output : tested.interface().outputs) {
    const Comparison comparison = compare_with_original(output.name, trial, settings.tolerance);
    if (trial.original && trial.original->timed_out && comparison.expected < trial.sets.size()) {
      throw Error(too_slow("the original", settings));
    }
    const bool is_corrected = corrected_values.contains(output.name);
    std::vector<std::string> clauses;
    if (comparison.expected > 0) clauses.emplace_back("matches the expected output");
    if (comparison.compared == 0) {
      if (clauses.empty() && trial.original) {
        clauses.emplace_back(
            "not compared, since the original does not run and no expected output was given");
      }
    } else if (comparison.overall.is_within_tolerance()) {
      clauses.emplace_back(is_corrected ? "agrees with the original on these inputs"
                                        : "agrees with the original");
    } else if (random.contains(output.name)) {
      clauses.emplace_back("not compared with the original, since it depends on random numbers");
    } else if (is_corrected || comparison.undecided.is_within_tolerance()) {
      clauses.push_back("the original " + comparison.overall.extent());
    } else {
      agreement.faults.push_back(unwanted_change(output.name, comparison));
    }
    if (is_all_nan(output.name, trial.tested)) {
      clauses.emplace_back(clauses.empty() ? "is all NaN"
                                           : "but it is all NaN, so that proves little");
    }
    if (clauses.empty()) continue;
    const std::string verdict = fmt::to_string(fmt::join(clauses, "; "));
    if (!lines.empty() && lines.back().second == verdict) {
      lines.back().first += ", " + output.name;
    } else {
      lines.emplace_back(output.name, verdict);
    }
  }
  for (const auto& [names, verdict] : lines) agreement.details.push_back(names + ": " + verdict);
  return agreement;
}

}  // namespace onnx_fix::verify
