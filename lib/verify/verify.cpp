#include "lib/verify/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "lib/platform/error.h"
#include "lib/verify/agreement.h"
#include "lib/verify/batch_rows.h"
#include "lib/verify/expectations.h"
#include "lib/verify/failures.h"
#include "lib/verify/runtime_api.h"
#include "lib/verify/target_run.h"
#include "lib/verify/trial.h"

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
                        (finding.hint.empty() ? "" : "; " + finding.hint));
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

std::string why_original_failed(const Trial& trial, const Interface& interface,
                                const std::vector<std::size_t>& sets) {
  const Execution& original = *trial.original;
  if (original.load_error)
    return fmt::format("the original does not load ({})", original.load_error->text);
  const auto other = std::ranges::find_if(
      sets, [&](std::size_t set) { return !breaks_fixed_size(trial.sets[set], interface); });
  if (other == sets.end())
    return "the original has fixed sizes, and was not compared at other ones";
  if (*other >= original.runs.size()) return "the original did not finish in time";
  return fmt::format("the original does not run on {} ({})", describe_sets(trial, sets),
                     original.runs[*other].error->text);
}

/// Which model ran on what.
std::vector<std::string> describe_runs(const Trial& trial, const RunnableModel* original,
                                       const VerifySettings& settings) {
  std::vector<std::size_t> ran;
  std::vector<std::size_t> only_repaired;
  for (std::size_t i = 0; i < trial.sets.size(); ++i) {
    if (trial.tested.ran(i)) ran.push_back(i);
    if (trial.tested.ran(i) && !trial.original_ran(i)) only_repaired.push_back(i);
  }
  const std::string inputs = trial.is_generated ? describe_sets(trial, ran) : settings.test_data;
  if (!trial.original) return {"the model runs on " + inputs};
  if (only_repaired.empty()) return {"both models run on " + inputs};
  return {"the repaired model runs on " + inputs,
          why_original_failed(trial, original->interface(), only_repaired)};
}

std::string onnxruntime_title(const VerifySettings& settings) {
  return "ONNX Runtime " + settings.runtime.version;
}

Verdict judge_in_onnxruntime(const RunnableModel& tested, const RunnableModel* original,
                             const Trial& trial, const Repair& repair,
                             const VerifySettings& settings) {
  Verdict verdict{.findings = find_failures(tested, trial)};
  Verification& verification = verdict.verification;
  verification.runtime = onnxruntime_title(settings);
  Expectations expectations = judge_expectations(tested, trial, settings.tolerance);
  verification.runs = std::move(expectations.runs);
  append_all(verdict.findings, std::move(expectations.findings));
  std::vector<std::string> reasons = error_sentences(verdict.findings);
  if (reasons.empty()) {
    verification.details = describe_runs(trial, original, settings);
    if (tested.computes_in_float16()) {
      verification.details.emplace_back("each float16 value was rounded, as on a GPU");
    }
    append_all(verdict.findings, find_overflow(tested, trial));
    if (original != nullptr)
      judge_batch_rows(tested, original->interface(), trial, settings.tolerance, verdict);
    Agreement agreement = judge_agreement(tested, trial, repair.corrected_values, settings);
    append_all(verification.details, std::move(agreement.details));
    reasons = error_sentences(verdict.findings);
    append_all(reasons, std::move(agreement.faults));
  }
  verification.status =
      reasons.empty() ? Verification::Status::passed : Verification::Status::failed;
  if (!reasons.empty()) verification.details = std::move(reasons);
  return verdict;
}

/// The target's runtime has the last word. A failure is put down to it alone.
void add_target_run(TargetRun run, const TargetRuntime& target, Verdict& verdict) {
  Verification& verification = verdict.verification;
  std::vector<std::string> reasons = error_sentences(run.findings);
  const std::string title = fmt::format("{} {}", target.api->title, target.installed.version);
  if (reasons.empty()) {
    verification.runtime += (verification.runtime.empty() ? "" : " and ") + title;
    append_all(verification.details, std::move(run.details));
  } else {
    verification.status = Verification::Status::failed;
    verification.runtime = title;
    verification.details = std::move(reasons);
  }
  for (std::size_t i = 0; i < run.outcomes.size(); ++i) {
    auto& outcome = verification.runs[i].outcome;
    outcome = std::max(outcome, run.outcomes[i].value_or(outcome));
  }
  append_all(verdict.findings, std::move(run.findings));
}

/// The verdict before the target's runtime is heard, for a model that ONNX Runtime cannot run.
Verdict verdict_without_onnxruntime(const Trial& trial) {
  const Execution& tested = trial.tested;
  const RuntimeError& error = tested.load_error ? *tested.load_error : *tested.runs.front().error;
  Verdict verdict{.verification = {.status = Verification::Status::passed}};
  verdict.verification.details.push_back(
      fmt::format("ONNX Runtime does not run the model ({})", error.text));
  for (const DataSet& set : trial.sets) verdict.verification.runs.push_back({.inputs = set.label});
  return verdict;
}

/// Throws Error if there is no verdict to be had.
Verdict reach_verdict(const Repair& repair, const VerifySettings& settings) {
  const RunnableModel tested(repair.repaired_path, settings);
  std::optional<RunnableModel> opened;
  const RunnableModel* original =
      repair.changed ? &opened.emplace(repair.original_path, settings) : nullptr;
  const Trial trial = run_trial(tested, original, repair.corrected_values, settings);
  const auto judge = [&] {
    return judge_in_onnxruntime(tested, original, trial, repair, settings);
  };
  if (!settings.target) return judge();

  const std::string obstacle = obstacle_to_target_run(tested.interface(), *settings.target);
  if (!obstacle.empty()) {
    Verdict verdict = judge();
    verdict.verification.details.push_back("only ONNX Runtime was run, since " + obstacle);
    return verdict;
  }
  // The target may have kernels that ONNX Runtime lacks, so it can vouch for a model alone.
  if (!trial.tested.ran_any() && !(trial.original && trial.original->ran_any())) {
    TargetRun run = run_in_target(tested, repair.repaired_path, trial, settings);
    if (!run.ran_any) return judge();
    Verdict verdict = verdict_without_onnxruntime(trial);
    add_target_run(std::move(run), *settings.target, verdict);
    return verdict;
  }
  Verdict verdict = judge();
  if (verdict.verification.status == Verification::Status::passed) {
    add_target_run(run_in_target(tested, repair.repaired_path, trial, settings), *settings.target,
                   verdict);
  }
  return verdict;
}

}  // namespace

Verdict verify_repair(const Repair& repair, const VerifySettings& settings) {
  try {
    return reach_verdict(repair, settings);
  } catch (const Error& error) {
    return {.verification = {.status = Verification::Status::not_run,
                             .runtime = onnxruntime_title(settings),
                             .details = {error.what()}}};
  }
}

Verdict verify_model(const std::string& path, const VerifySettings& settings) {
  Verdict verdict = verify_repair({.original_path = path, .repaired_path = path}, settings);
  Verification& verification = verdict.verification;
  if (verification.status == Verification::Status::failed) {
    // The findings give the reasons.
    const auto failed = std::ranges::count_if(verification.runs, [](const Verification::Run& run) {
      return run.outcome >= Verification::Run::Outcome::differs;
    });
    verification.details = {
        fmt::format("input sets that fail or differ: {} of {}", failed, verification.runs.size())};
  }
  return verdict;
}

}  // namespace onnx_fix::verify
