#include "lib/compare/verdicts/verifier.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "lib/compare/verdicts/agreement.h"
#include "lib/compare/verdicts/batch_rows.h"
#include "lib/compare/verdicts/expectations.h"
#include "lib/compare/verdicts/failures.h"
#include "lib/compare/verdicts/target_run.h"
#include "lib/compare/verdicts/two_files.h"
#include "lib/platform/error.h"

namespace onnx_fix::verify {
namespace {

using report::Verification;

template <class Element>
void append_all(std::vector<Element>& to, std::vector<Element> more) {
  std::ranges::move(more, std::back_inserter(to));
}

/// The errors among the findings, as a sentence each.
std::vector<std::string> error_sentences(const std::vector<Finding>& findings) {
  std::vector<std::string> sentences;
  for (const Finding& finding : findings) {
    if (finding.severity != Severity::error) continue;
    std::string place =
        finding.node.empty() ? "" : fmt::format("{} \"{}\"", finding.op, finding.node);
    if (finding.source)
      place += fmt::format(" ({}:{})", finding.source->file, finding.source->line);
    sentences.push_back((place.empty() ? "" : "at " + place + ", ") + finding.message +
                        (finding.hint.empty() ? "" : "; " + finding.hint) + " [" + finding.rule +
                        "]");
  }
  return sentences;
}

/// Whether an input has another size than one that the model declares as a number.
bool breaks_fixed_size(const DataSet& set, const Interface& interface) {
  return std::ranges::any_of(set.inputs, [&](const Datum& input) {
    const Port* port = find_port(interface.inputs, input.name);
    if (port == nullptr || !port->element.shape || input.arrays.empty()) return false;
    return !std::ranges::equal(*port->element.shape, input.arrays.front().dims,
                               [](const Dim& declared, std::int64_t size) {
                                 return declared.size.value_or(size) == size;
                               });
  });
}

std::string why_original_failed(const Trial& trial, const std::vector<std::size_t>& sets) {
  const Results& original = *trial.original;
  if (original.load_error)
    return fmt::format("the original does not load ({})", original.load_error->text);
  const auto other = std::ranges::find_if(sets, [&](std::size_t set) {
    return !breaks_fixed_size(trial.sets[set], original.side->interface());
  });
  if (other == sets.end())
    return "the original has fixed sizes, and was not compared at other ones";
  if (*other >= original.runs.size()) return "the original did not finish in time";
  return fmt::format("the original does not run on {} ({})", trial.describe(sets),
                     original.error(*other)->text);
}

/// Which model ran on what.
std::vector<std::string> describe_runs(const Trial& trial, const VerifySettings& settings) {
  std::vector<std::size_t> ran;
  std::vector<std::size_t> only_repaired;
  for (std::size_t i = 0; i < trial.sets.size(); ++i) {
    if (trial.tested.ran(i)) ran.push_back(i);
    if (trial.tested.ran(i) && !trial.original_ran(i)) only_repaired.push_back(i);
  }
  const std::string inputs = trial.is_generated ? trial.describe(ran) : settings.test_data;
  if (!trial.original) return {"the model runs on " + inputs};
  if (only_repaired.empty()) return {"both models run on " + inputs};
  return {"the repaired model runs on " + inputs, why_original_failed(trial, only_repaired)};
}

/// For the first finding of a run in ONNX Runtime: the node that fails, or the nodes since the last
/// values that were as expected.
std::shared_ptr<const Reproducer> reproducer_in_onnxruntime(const Trial& trial,
                                                            const Finding& finding) {
  const Side& side = *trial.tested.side;
  const auto set = std::ranges::find(trial.sets, finding.departure->inputs, &DataSet::label);
  const Flow flow(side.file().graph(), set->inputs);
  const Datum* expected = find_datum(set->expected, finding.departure->value);
  Nodes nodes = flow.steps();
  Values outputs;
  if (expected != nullptr) {
    outputs = {side.file().graph().find(expected->name)};
    nodes = flow.cone_of(outputs,
                         [&](Value v) { return find_datum(set->expected, std::string(v.name())); });
  } else {
    std::erase_if(nodes, [&](Node node) { return display_name(node) != finding.node; });
    if (nodes.size() != 1) return nullptr;
    std::ranges::copy_if(nodes.front().outputs(), std::back_inserter(outputs), &Value::is_used);
  }
  std::optional<DataSet> data = data_for_part(side, *set, flow, nodes, {});
  if (!data) return nullptr;
  if (expected != nullptr) data->expected = {*expected};
  return std::make_shared<Reproducer>(side.file().view(), nodes, outputs, *std::move(data));
}

Verdict judge_in_onnxruntime(const Trial& trial, const Repair& repair,
                             const VerifySettings& settings) {
  Verdict verdict{.findings = find_failures(trial)};
  Verification& verification = verdict.verification;
  verification.runtime = settings.onnxruntime.title;
  judge_expectations(trial, settings.tolerance, verdict);
  if (settings.makes_reproducer && !verdict.findings.empty())
    verdict.reproducer = reproducer_in_onnxruntime(trial, verdict.findings.front());
  std::vector<std::string> reasons = error_sentences(verdict.findings);
  if (reasons.empty()) {
    verification.details = describe_runs(trial, settings);
    if (trial.tested.side->file().computes_in_float16()) {
      verification.details.emplace_back("each float16 value was rounded, as on a GPU");
    }
    append_all(verdict.findings, find_overflow(trial));
    append_all(verdict.findings, find_all_nan(trial));
    if (trial.original) judge_batch_rows(trial, settings.tolerance, verdict);
    reasons = judge_agreement(trial, repair.corrected_values, settings.tolerance, verdict);
    append_all(reasons, error_sentences(verdict.findings));
  }
  verification.status =
      reasons.empty() ? Verification::Status::passed : Verification::Status::failed;
  if (!reasons.empty()) verification.details = std::move(reasons);
  return verdict;
}

/// The target's runtime has the last word. A failure is put down to it alone.
void add_target_verdict(Verdict there, const std::string& title, Verdict& verdict) {
  Verification& verification = verdict.verification;
  std::vector<std::string> reasons = error_sentences(there.findings);
  if (reasons.empty()) {
    verification.runtime += (verification.runtime.empty() ? "" : " and ") + title;
    append_all(verification.details, std::move(there.verification.details));
  } else {
    verification.status = Verification::Status::failed;
    verification.runtime = title;
    verification.details = std::move(reasons);
  }
  verification.ran_in_target = true;
  for (std::size_t i = 0; i < verification.runs.size(); ++i) {
    auto& outcome = verification.runs[i].outcome;
    outcome = std::max(outcome, there.verification.runs[i].outcome);
  }
  append_all(verdict.findings, std::move(there.findings));
  if (there.reproducer) verdict.reproducer = std::move(there.reproducer);
  verdict.fails_in_target = there.fails_in_target;
  verdict.blames_lowering = there.blames_lowering;
  verdict.lessons = std::move(there.lessons);
}

/// The verdict before the target's runtime is heard, for a model that ONNX Runtime cannot run.
Verdict verdict_without_onnxruntime(const Trial& trial) {
  Verdict verdict{.verification = {.status = Verification::Status::passed}};
  verdict.verification.details.push_back(
      fmt::format("ONNX Runtime does not run the model ({})", trial.tested.error(0)->text));
  for (const DataSet& set : trial.sets) verdict.verification.runs.push_back({.inputs = set.label});
  return verdict;
}

}  // namespace

Verifier::Verifier(VerifySettings settings)
    : settings_(std::move(settings)), onnxruntime_(settings_.onnxruntime, settings_.seconds) {
  if (settings_.target) target_.emplace(*settings_.target, settings_.seconds);
}

Verdict Verifier::guarded(const std::function<Verdict()>& reach) {
  try {
    return reach();
  } catch (const Error& error) {
    return {.verification = {.status = Verification::Status::not_run,
                             .runtime = settings_.onnxruntime.title,
                             .details = {error.what()}}};
  }
}

Verdict Verifier::with_target(const Trial& trial, const std::function<Verdict()>& judge) {
  const std::string& absent = settings_.target_without_runner;
  if (!target_ && absent.empty()) return judge();
  const std::string obstacle =
      target_ ? obstacle_to_target_run(trial.tested.side->interface(), *target_)
              : fmt::format("only a --runner can run a model in {}", absent);
  if (!obstacle.empty()) {
    Verdict verdict = judge();
    verdict.verification.details.push_back("only ONNX Runtime was run, since " + obstacle);
    return verdict;
  }
  // The target may have kernels that ONNX Runtime lacks, so it can vouch for a model alone.
  if (!trial.tested.ran_any() && !(trial.original && trial.original->ran_any())) {
    Verdict there = judge_in_target(trial, *target_, settings_);
    const auto fails = [](const auto& run) {
      return run.outcome == Verification::Run::Outcome::fails;
    };
    if (target_->only_loads() || std::ranges::all_of(there.verification.runs, fails))
      return judge();
    Verdict verdict = verdict_without_onnxruntime(trial);
    add_target_verdict(std::move(there), target_->title(), verdict);
    return verdict;
  }
  Verdict verdict = judge();
  if (verdict.verification.status != Verification::Status::passed) return verdict;
  Verdict there = judge_in_target(trial, *target_, settings_);
  add_target_verdict(std::move(there), target_->title(), verdict);
  return verdict;
}

Verdict Verifier::verify_repair(const Repair& repair) {
  return guarded([&] {
    const OpenModel repaired(repair.repaired_path);
    const Side tested(repaired, onnxruntime_);
    std::optional<OpenModel> before;
    std::optional<Side> original;
    if (repair.changed) original.emplace(before.emplace(repair.original_path), onnxruntime_);
    const Trial trial =
        run_trial(tested, original ? &*original : nullptr, repair.corrected_values, settings_);
    return with_target(trial, [&] { return judge_in_onnxruntime(trial, repair, settings_); });
  });
}

Verdict Verifier::compare_files(const std::string& reference, const std::string& tested) {
  return guarded([&] {
    const OpenModel first(reference);
    const OpenModel second(tested);
    require_same_inputs(first, second);
    const Side reference_side(first, onnxruntime_);
    const Side tested_side(second, onnxruntime_);
    settings_.show_progress("running both models");
    Trial trial = run_trial(tested_side, &reference_side, {}, settings_);
    // The first file says what is expected.
    for (DataSet& set : trial.sets) set.expected.clear();
    Verdict verdict = judge_two_files(trial, settings_);
    if (verdict.verification.status != Verification::Status::passed) return verdict;
    return with_target(trial, [&] { return std::move(verdict); });
  });
}

Verdict Verifier::verify_model(const std::string& path) {
  Verdict verdict = verify_repair({.original_path = path, .repaired_path = path});
  Verification& verification = verdict.verification;
  if (verification.status == Verification::Status::failed) {
    // The findings give the reasons.
    const auto failed = std::ranges::count_if(verification.runs, [](const Verification::Run& run) {
      return run.outcome >= Verification::Run::Outcome::differs;
    });
    verification.details.clear();
    if (failed > 0) {
      verification.details.push_back(fmt::format("input sets that fail or differ: {} of {}", failed,
                                                 verification.runs.size()));
    }
  }
  return verdict;
}

}  // namespace onnx_fix::verify
