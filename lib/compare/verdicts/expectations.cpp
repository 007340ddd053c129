#include "lib/compare/verdicts/expectations.h"

#include <fmt/format.h>

#include "lib/compare/verdicts/findings.h"

namespace onnx_fix::verify {

Criteria criteria_for_test_data(const Model& model, Tolerance tolerance) {
  // What PyTorch exports as quantised was so in the module too, which made the test data.
  const bool is_as_exported = model.producer_name() == "pytorch";
  return {
      .tolerance = tolerance,
      .precision = precision_of(model, is_as_exported ? Quantised::nothing : Quantised::weights),
      .is_expected = true};
}

void judge_expectations(const Trial& trial, Tolerance tolerance, Verdict& verdict) {
  using Outcome = report::Verification::Run::Outcome;
  const Side& tested = *trial.tested.side;
  const Criteria criteria = criteria_for_test_data(tested.model(), tolerance);
  const Comparison comparison =
      compare(expected_results(trial.sets), trial.tested, trial.sets, criteria);
  verdict.record_outputs(comparison, criteria, tested.interface());
  std::set<std::string> reported;
  for (std::size_t i = 0; i < trial.sets.size(); ++i) {
    const DataSet& set = trial.sets[i];
    const auto departing = comparison.departing(i);
    verdict.verification.runs.push_back({.inputs = set.label,
                                         .outcome = !trial.tested.ran(i)   ? Outcome::fails
                                                    : !departing.empty()   ? Outcome::differs
                                                    : set.expected.empty() ? Outcome::runs
                                                                           : Outcome::matches});
    if (departing.empty() || !reported.insert(departing.front()->name).second) continue;
    const ComparedValue& first = *departing.front();
    const Difference& difference = first.differences.at(i);
    Departure departure = departure_of(first.name, difference, tested, set, "test data");
    departure.outputs = departing_outputs(comparison, i, tested.interface());
    const std::string message =
        fmt::format("\"{}\" is not what {} expects. It {}{}", first.name, set.label,
                    explain(difference, criteria), before_outputs(departure));
    verdict.findings.push_back(finding_at(result_differs,
                                          tested.file().graph().find(first.name).producer(),
                                          message, {}, std::move(departure)));
  }
}

}  // namespace onnx_fix::verify
