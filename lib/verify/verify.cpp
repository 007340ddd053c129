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

/// Which model ran on what.
std::vector<std::string> describe_runs(const Trial& trial, const VerifySettings& settings) {
  std::vector<std::size_t> ran;
  std::vector<std::size_t> only_repaired;
  for (std::size_t i = 0; i < trial.sets.size(); ++i) {
    if (trial.tested.ran(i)) ran.push_back(i);
    if (trial.tested.ran(i) && !trial.original_ran(i)) only_repaired.push_back(i);
  }
  const std::string inputs = trial.is_generated ? describe_sets(trial, ran) : settings.test_data;
  if (!trial.original) return {"the model runs on " + inputs};
  if (only_repaired.empty()) return {"both models run on " + inputs};
  const Execution& original = *trial.original;
  const std::size_t first = only_repaired.front();
  return {"the repaired model runs on " + inputs,
          original.load_error
              ? fmt::format("the original does not load ({})", original.load_error->text)
          : first >= original.runs.size()
              ? "the original did not finish in time"
              : fmt::format("the original does not run on {} ({})",
                            describe_sets(trial, only_repaired), original.runs[first].error->text)};
}

/// Throws Error if there is no verdict to be had.
Verdict reach_verdict(const Repair& repair, const VerifySettings& settings) {
  const RunnableModel tested(repair.repaired_path, settings);
  std::optional<RunnableModel> original;
  if (repair.changed) original.emplace(repair.original_path, settings);
  const Trial trial =
      run_trial(tested, original ? &*original : nullptr, repair.corrected_values, settings);

  Verdict verdict{.findings = find_failures(tested, trial)};
  Verification& verification = verdict.verification;
  Expectations expectations = judge_expectations(tested, trial, settings.tolerance);
  verification.runs = std::move(expectations.runs);
  append_all(verdict.findings, std::move(expectations.findings));
  std::vector<std::string> reasons = error_sentences(verdict.findings);
  if (reasons.empty()) {
    verification.details = describe_runs(trial, settings);
    if (tested.computes_in_float16()) {
      verification.details.emplace_back("each float16 value was rounded, as on a GPU");
    }
    append_all(verdict.findings, find_overflow(tested, trial));
    if (original)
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

}  // namespace

Verdict verify_repair(const Repair& repair, const VerifySettings& settings) {
  Verdict verdict;
  try {
    verdict = reach_verdict(repair, settings);
  } catch (const Error& error) {
    verdict.verification = {.status = Verification::Status::not_run, .details = {error.what()}};
  }
  verdict.verification.runtime = "ONNX Runtime " + settings.runtime.version;
  return verdict;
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
