#include "lib/verify/target_run.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "lib/platform/error.h"
#include "lib/verify/data_flow.h"
#include "lib/verify/failures.h"
#include "lib/verify/findings.h"
#include "lib/verify/runtime_api.h"

namespace onnx_fix::verify {
namespace {

/// The first node that a runtime's message names. tract writes #3 "name", and OpenVINO writes
/// <Node(Add): name> or 'name'.
Node node_in_message(const Model& model, const std::string& message) {
  Node first;
  std::size_t earliest = std::string::npos;
  for (const Node node : model.main_graph().nodes()) {
    const std::string name(display_name(node));
    for (const auto& mention : {" \"" + name + "\" ", "): " + name + ">", "name '" + name + "'"}) {
      if (const std::size_t at = message.find(mention); at < earliest) {
        first = node;
        earliest = at;
      }
    }
  }
  return first;
}

/// Generated inputs may lie outside a function's domain, and runtimes differ in what they make of
/// NaN. This allowance excuses the elements for which ONNX Runtime has no finite number.
Datum excusing_non_finite(const Datum& reference) {
  Datum allowance;
  for (const Array& array : reference.arrays) {
    Array& excuse =
        allowance.arrays.emplace_back(Array{.dtype = DType::float32, .dims = array.dims});
    for (std::size_t i = 0, size = array.size(); i < size; ++i)
      excuse.push_back(std::isfinite(array.real(i)) ? 0 : std::numeric_limits<double>::infinity());
  }
  return allowance;
}

class TargetJudge {
 public:
  TargetJudge(const RunnableModel& tested, const Trial& trial, const VerifySettings& settings)
      : tested_(tested),
        trial_(trial),
        settings_(settings),
        title_(settings.target->api->title),
        random_(random_values(tested.model())) {
    result_.outcomes.resize(trial.sets.size());
  }

  /// `tried` gives the trial's set for each run of the execution.
  TargetRun judge(const Execution& execution, const std::vector<std::size_t>& tried) && {
    std::vector<std::size_t> ran;
    std::vector<std::size_t> failed;
    const RuntimeError* error = execution.load_error ? &*execution.load_error : nullptr;
    for (std::size_t k = 0; k < tried.size(); ++k) {
      (execution.ran(k) ? ran : failed).push_back(tried[k]);
      result_.outcomes[tried[k]] =
          execution.ran(k) ? judge_outputs(tried[k], execution.runs[k]) : Outcome::fails;
      if (!execution.ran(k) && error == nullptr) error = &*execution.runs[k].error;
    }
    if (execution.load_error) {
      report_failure(run_failed, *error, fmt::format("{} does not load the model", title_));
    } else if (error != nullptr && trial_.is_generated && !ran.empty()) {
      report_failure(run_sizes_limited, *error,
                     fmt::format("{} runs the model on {}, but not on {}", title_,
                                 describe_sets(trial_, ran), describe_sets(trial_, failed)));
    } else if (error != nullptr) {
      report_failure(
          run_failed, *error,
          fmt::format("{} does not run the model on {}", title_, describe_sets(trial_, failed)));
    }
    result_.ran_any = !ran.empty();
    for (const auto& [verdict, names] : verdicts_) {
      result_.details.push_back(
          fmt::format("{} in {}: {}", fmt::join(names, ", "), title_, verdict));
    }
    return std::move(result_);
  }

 private:
  using Outcome = report::Verification::Run::Outcome;

  void report_failure(const report::RuleInfo& kind, const RuntimeError& error,
                      std::string_view statement) {
    result_.findings.push_back(finding_at(kind, node_in_message(tested_.model(), error.text),
                                          fmt::format("{}: {}", statement, error.text)));
  }

  Outcome judge_outputs(std::size_t index, const Run& run) {
    const DataSet& set = trial_.sets[index];
    Outcome outcome = Outcome::runs;
    for (const Datum& got : run.values) {
      const Datum* expected = find_datum(set.expected, got.name);
      const Datum* reference = trial_.tested.value(index, got.name);
      Difference difference(settings_.tolerance);
      std::string_view verdict = "agrees with ONNX Runtime";
      if (expected != nullptr) {
        difference.add(got, *expected, find_datum(set.allowances, got.name));
        verdict = "matches the expected output";
        outcome = std::max(outcome, Outcome::matches);
      } else if (reference == nullptr) {
        verdict = "not compared, with no expected output to go by";
      } else if (random_.contains(got.name)) {
        verdict = "not compared, since it depends on random numbers";
      } else if (trial_.is_generated) {
        const Datum allowance = excusing_non_finite(*reference);
        difference.add(got, *reference, &allowance);
      } else {
        difference.add(got, *reference);
      }
      if (difference.is_within_tolerance()) {
        verdicts_[verdict].insert(got.name);
        continue;
      }
      outcome = Outcome::differs;
      if (!reported_.insert(got.name).second) continue;
      const std::string want = expected != nullptr
                                   ? set.label + " expects"
                                   : "ONNX Runtime gives on " + describe_sets(trial_, {index});
      result_.findings.push_back(
          finding_at(result_differs, tested_.model().main_graph().find(got.name).producer(),
                     fmt::format("in {}, \"{}\" is not what {}. It {}", title_, got.name, want,
                                 difference.explanation())));
    }
    return outcome;
  }

  const RunnableModel& tested_;
  const Trial& trial_;
  const VerifySettings& settings_;
  std::string_view title_;
  std::set<std::string> random_;
  std::set<std::string> reported_;
  /// The outputs that each verdict holds for.
  std::map<std::string_view, std::set<std::string>> verdicts_;
  TargetRun result_;
};

}  // namespace

std::string obstacle_to_target_run(const Interface& interface, const TargetRuntime& target) {
  if (target.api == nullptr) return target.why_absent;
  for (const auto* ports : {&interface.inputs, &interface.outputs}) {
    for (const Port& port : *ports) {
      const bool is_tensor =
          !port.is_sequence && !port.is_optional && port.element.kind == Type::Kind::tensor;
      if (is_tensor && target.api->can_pass(port.element.dtype)) continue;
      return fmt::format("onnx-fix cannot exchange the type of \"{}\" with {}", port.name,
                         target.api->title);
    }
  }
  return {};
}

TargetRun run_in_target(const RunnableModel& tested, const std::string& path, const Trial& trial,
                        const VerifySettings& settings) {
  std::vector<std::size_t> tried;
  std::vector<DataSet> sets;
  for (std::size_t i = 0; i < trial.sets.size(); ++i) {
    if (trial.tested.ran_any() && !trial.tested.ran(i)) continue;
    tried.push_back(i);
    sets.push_back({.inputs = trial.sets[i].inputs});
  }
  std::vector<std::string> outputs;
  for (const Port& output : tested.interface().outputs) outputs.push_back(output.name);
  const Execution execution = execute_in_target(path, outputs, sets, settings);
  if (execution.timed_out)
    throw Error(too_slow(fmt::format("the model in {}", settings.target->api->title), settings));
  return TargetJudge(tested, trial, settings).judge(execution, tried);
}

}  // namespace onnx_fix::verify
