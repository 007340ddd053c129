#include "lib/compare/verdicts/target_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lib/compare/verdicts/findings.h"
#include "lib/platform/error.h"
#include "lib/report/phrases.h"

namespace onnx_fix::verify {
namespace {

class TargetJudge {
 public:
  TargetJudge(const Trial& trial, Runner& runner, const VerifySettings& settings)
      : trial_(trial),
        settings_(settings),
        target_(trial.tested.side->file(), runner),
        criteria_{.tolerance = settings.tolerance,
                  .precision = precision_of(target_.model(), Quantised::weights),
                  .is_expected = true,
                  .excuses_non_finite = trial.is_generated} {
    want_.side = trial.tested.side;
    for (std::size_t i = 0; i < trial.sets.size(); ++i) {
      verdict_.verification.runs.push_back({.inputs = trial.sets[i].label});
      if (trial.tested.ran_any() && !trial.tested.ran(i)) continue;
      places_.push_back(i);
      sets_.push_back(trial.sets[i]);
      // An expected value comes first, and so takes the place of ONNX Runtime's.
      std::vector<Datum>& wanted = want_.runs.emplace_back().values = trial.sets[i].expected;
      if (trial.tested.ran(i))
        std::ranges::copy(trial.tested.runs[i].values, back_inserter(wanted));
    }
  }

  Verdict judge() && {
    got_ = target_.run(sets_);
    if (got_.timed_out) throw Error(target_.runner().too_slow("the model in " + title()));
    comparison_ = compare(want_, got_, sets_, criteria_);
    std::vector<std::size_t> ran;
    std::vector<std::size_t> failed;
    std::vector<std::size_t> differing;
    for (std::size_t k = 0; k < sets_.size(); ++k) {
      using Outcome = report::Verification::Run::Outcome;
      (got_.ran(k) ? ran : failed).push_back(k);
      if (!comparison_.departing(k).empty()) differing.push_back(k);
      verdict_.verification.runs[places_[k]].outcome =
          !got_.ran(k)                                                 ? Outcome::fails
          : !comparison_.departing(k).empty()                          ? Outcome::differs
          : sets_[k].expected.empty() || target_.runner().only_loads() ? Outcome::runs
                                                                       : Outcome::matches;
    }
    if (!differing.empty()) {
      report_difference(differing.front());
    } else if (!failed.empty()) {
      report_failure(ran, failed);
    }
    describe_outputs();
    return std::move(verdict_);
  }

 private:
  [[nodiscard]] const std::string& title() const { return target_.runner().title(); }

  [[nodiscard]] std::string describe(std::vector<std::size_t> chosen) const {
    for (std::size_t& k : chosen) k = places_[k];
    return trial_.describe(chosen);
  }

  /// Nothing if ONNX Runtime does not run the model, or if no part of it shows the fault.
  std::optional<Defect> locate(std::size_t k) {
    verdict_.fails_in_target = true;
    if (!trial_.tested.ran(places_[k])) return std::nullopt;
    const RuntimeError* error = got_.error(k);
    DefectSearch search(*trial_.tested.side, target_, sets_[k], criteria_,
                        error != nullptr ? error->text : "", settings_);
    std::optional<Defect> defect = search.locate();
    if (!defect) return defect;
    if (settings_.makes_reproducer) {
      verdict_.reproducer = std::make_shared<Reproducer>(target_.file().view(), defect->nodes,
                                                         defect->outputs, defect->data);
    }
    if (const auto versions = search.older_versions(*defect)) {
      verdict_.lessons = {{.versions = versions, .is_certain = true}};
      hint_ = fmt::format("it loads opset {} with IR version {}", versions->opset,
                          versions->ir_version);
      return std::nullopt;
    }
    verdict_.blames_lowering = std::ranges::any_of(defect->suspects(), [](Node node) {
      return node.built_by("kernel-needs-formula") || node.built_by("kernel-missing");
    });
    if (settings_.learns) verdict_.lessons = lessons_from(*defect, search, title());
    return defect;
  }

  void add_finding(const report::RuleInfo& kind, const std::optional<Defect>& defect,
                   Node otherwise, std::string message, Departure departure) {
    const Node node = defect ? defect->suspects().front() : otherwise;
    if (defect && defect->nodes.size() > 1) {
      departure.only_beside_other_nodes = true;
      std::vector<std::string> others;
      for (const Node other : defect->nodes) {
        if (other != node)
          others.push_back(fmt::format("{} \"{}\"", other.op(), display_name(other)));
      }
      message += defect->is_prefix ? ". This shows only together with the nodes before it"
                                   : ". This shows only beside " + report::as_list(others);
    }
    verdict_.findings.push_back(
        finding_at(kind, node, std::move(message), hint_, std::move(departure)));
  }

  void report_failure(const std::vector<std::size_t>& ran, const std::vector<std::size_t>& failed) {
    const std::size_t k = failed.front();
    const std::optional<Defect> defect = locate(k);
    const bool is_limited = trial_.is_generated && !ran.empty();
    const std::string statement = got_.load_error ? "does not load the model"
                                  : is_limited ? fmt::format("runs the model on {}, but not on {}",
                                                             describe(ran), describe(failed))
                                               : "does not run the model on " + describe(failed);
    const std::string& cause = defect ? defect->error : got_.error(k)->text;
    add_finding(is_limited ? run_sizes_limited : run_failed, defect, {},
                fmt::format("{} {}: {}", title(), statement, cause),
                failure_of(got_, cause, sets_[k]));
  }

  void report_difference(std::size_t k) {
    const std::optional<Defect> defect = locate(k);
    const ComparedValue& output = *comparison_.departing(k).front();
    const std::string& value = defect ? defect->value : output.name;
    const Difference& difference = defect ? defect->difference : output.differences.at(k);
    const bool is_expected = !defect && find_datum(sets_[k].expected, value) != nullptr;
    Departure departure = departure_of(value, difference, target_, sets_[k],
                                       is_expected ? "test data" : "ONNX Runtime");
    departure.outputs = departing_outputs(comparison_, k, target_.interface());
    std::string message = fmt::format(
        "in {}, \"{}\" is not what {}. It {}{}", title(), value,
        is_expected ? sets_[k].label + " expects" : "ONNX Runtime gives on " + describe({k}),
        explain(difference, criteria_), defect ? before_outputs(departure) : "");
    add_finding(result_differs, defect, target_.file().graph().find(value).producer(),
                std::move(message), std::move(departure));
  }

  void describe_outputs() {
    if (target_.runner().only_loads()) {
      verdict_.verification.details.push_back(title() + " loads the model, and computed nothing");
      return;
    }
    std::vector<std::pair<std::string, std::string>> said;
    for (const Port& output : target_.interface().outputs) {
      const ComparedValue* value = comparison_.find(output.name);
      const auto expects = [&](const DataSet& set) {
        return find_datum(set.expected, output.name);
      };
      said.emplace_back(output.name,
                        value == nullptr   ? "not compared, with no expected output to go by"
                        : value->is_random ? "not compared, since it depends on random numbers"
                        : std::ranges::any_of(sets_, expects) ? "matches the expected output"
                                                              : "agrees with ONNX Runtime");
    }
    verdict_.describe_outputs(said, " in " + title());
  }

  const Trial& trial_;
  const VerifySettings& settings_;
  Side target_;
  Criteria criteria_;
  /// The sets that are tried, and the position of each in the trial.
  std::vector<DataSet> sets_;
  std::vector<std::size_t> places_;
  Results want_;
  Results got_;
  Comparison comparison_;
  std::string hint_;
  Verdict verdict_;
};

}  // namespace

std::string obstacle_to_target_run(const Interface& interface, Runner& target) {
  if (target.kind() != Runtime::Kind::built_in_runner) return {};
  if (const std::string absent = target.why_absent(); !absent.empty())
    return fmt::format("{} is not installed ({})", target.title(), absent);
  for (const auto* ports : {&interface.inputs, &interface.outputs}) {
    for (const Port& port : *ports) {
      const DType dtype = port.element.dtype;
      if (!port.is_sequence && !port.is_optional && is_ordinary(dtype) && dtype != DType::bfloat16)
        continue;
      return fmt::format("onnx-fix cannot exchange the type of \"{}\" with {}", port.name,
                         target.title());
    }
  }
  return {};
}

Verdict judge_in_target(const Trial& trial, Runner& target, const VerifySettings& settings) {
  return TargetJudge(trial, target, settings).judge();
}

}  // namespace onnx_fix::verify
