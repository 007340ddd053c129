#include "apps/onnx-fix/process_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <new>
#include <set>
#include <utility>

#include "apps/onnx-fix/console.h"
#include "apps/onnx-fix/measured_repair.h"
#include "apps/onnx-fix/own_lowerings.h"
#include "lib/legalize/profile.h"
#include "lib/platform/error.h"

namespace onnx_fix::cli {
namespace {

/// What was left unrepaired is the likeliest cause of a failure, so the message names it.
void require_passed(const report::Verification& verification, const std::vector<Finding>& findings,
                    const std::vector<std::string>& saved) {
  using Status = report::Verification::Status;
  if (verification.status == Status::passed) return;
  std::string message =
      fmt::format("verification {}, so nothing was written: {}.",
                  verification.status == Status::failed ? "failed in " + verification.runtime
                                                        : "could not be carried out",
                  fmt::join(verification.details, "; "));
  for (const std::string& notice : saved) message += fmt::format(" onnx-fix {}.", notice);
  std::set<std::string_view> rules;
  for (const Finding& finding : findings) {
    if (!finding.fixed && finding.severity != Severity::note) rules.insert(finding.rule);
  }
  if (!rules.empty()) {
    message += fmt::format(" Left unrepaired: {}. `onnx-fix check` says what to do about that.",
                           fmt::join(rules, ", "));
  }
  throw Error(message);
}

/// --ignore silences a warning from a run, but no error.
void add_findings(std::vector<Finding> found, const Settings& settings,
                  report::FileReport& report) {
  for (Finding& finding : found) {
    if (finding.severity == Severity::error || !any_glob_matches(settings.ignore, finding.rule)) {
      report.findings.push_back(std::move(finding));
    }
  }
}

void save_reproducer(const verify::Reproducer* reproducer, const Options& options,
                     std::vector<std::string>& notices) {
  if (options.save_reproducer.empty()) return;
  if (reproducer != nullptr) reproducer->save(options.save_reproducer);
  notices.push_back(
      reproducer != nullptr
          ? "wrote a reproducer to " + options.save_reproducer
          : "wrote no reproducer, since no fault was narrowed down to a part of the model");
}

void save_lessons(const MeasuredRepair& measured, const Options& options,
                  std::vector<std::string>& notices) {
  using Status = report::Verification::Status;
  if (options.save_profile.empty() ||
      measured.attempt.verdict.verification.status == Status::not_run)
    return;
  save_profile(measured.lessons, options);
  notices.push_back("wrote what is known of the runtime to " + options.save_profile);
}

/// For `check` and `compare`, whose findings are their result.
void report_verdict(verify::Verdict verdict, const Options& options, report::FileReport& report) {
  const report::Verification& verification = report.verification.emplace(verdict.verification);
  if (verification.status == report::Verification::Status::not_run) {
    throw Error(fmt::format("{} could not be carried out: {}",
                            options.command == Command::compare ? "the comparison" : "verification",
                            fmt::join(verification.details, "; ")));
  }
  add_findings(std::move(verdict.findings), options.settings, report);
  save_reproducer(verdict.reproducer.get(), options, report.notices);
}

void report_rules(const RunResult& result, report::FileReport& report) {
  report.findings = result.findings;
  report.changed = result.changed;
  report.facts = result.facts;
  report.notices = result.explanations;
}

/// `check` runs the file as it is, whatever the rules would repair.
void check_model(Attempt attempt, const Job& job, const Options& options, StepTimer& timer,
                 report::FileReport& report) {
  report_rules(attempt.result, report);
  if (!options.verify) return;
  report_verdict(verify::Verifier(options.verification).verify_model(job.input), options, report);
  timer.finished("verify");
  if (options.save_profile.empty()) return;
  // A defect hides those after it, so all are found only by a repair.
  platform::Temporaries temporaries;
  const Job trial{.input = job.input, .output = temporaries.new_folder() + "/model.onnx"};
  save_lessons(verify_and_mend(std::move(attempt), trial, options, timer), options, report.notices);
}

Attempt verified(Attempt first, const Job& job, const Options& options, StepTimer& timer,
                 report::FileReport& report) {
  std::vector<std::string> untested;
  if (first.result.changed) test_own_lowerings(job, options, timer, untested);
  MeasuredRepair measured = verify_and_mend(std::move(first), job, options, timer);
  verify::Verdict& verdict = measured.attempt.verdict;
  report_rules(measured.attempt.result, report);
  std::ranges::move(untested, std::back_inserter(report.notices));
  report.verification = verdict.verification;
  std::vector<std::string> saved;
  save_lessons(measured, options, saved);
  save_reproducer(measured.reproducer.get(), options, saved);
  require_passed(verdict.verification, report.findings, saved);
  std::ranges::move(saved, std::back_inserter(report.notices));
  add_findings(std::move(verdict.findings), options.settings, report);
  return std::move(measured.attempt);
}

void commit(Attempt attempt, const Job& job, StepTimer& timer, report::FileReport& report) {
  if (!attempt.staged) return;
  for (std::string& notice : attempt.staged->commit()) report.notices.push_back(std::move(notice));
  report.output = job.output;
  timer.finished("commit");
}

void fill_report(const Job& job, const Options& options, report::FileReport& report) {
  if (options.command == Command::compare) {
    const io::ModelFile checked(job.input, {.follow_data_links = options.follow_data_links});
    verify::Verifier verifier(options.verification);
    return report_verdict(verifier.compare_files(options.reference, job.input), options, report);
  }
  StepTimer timer(job, options);
  Attempt attempt = run_rules(job, options, {}, timer);
  if (job.output.empty()) return check_model(std::move(attempt), job, options, timer, report);
  if (options.verify)
    return commit(verified(std::move(attempt), job, options, timer, report), job, timer, report);
  attempt.stage(job, options);
  timer.finished("write");
  report_rules(attempt.result, report);
  commit(std::move(attempt), job, timer, report);
}

std::string internal_fault(std::string_view cause) {
  if (cause.ends_with('.')) cause.remove_suffix(1);
  return fmt::format("internal fault: {}. This is a bug in onnx-fix; the model was not written.",
                     cause);
}

}  // namespace

void find_runtime_if_needed(Options& options) {
  if (!options.verify && options.onnxruntime_library.empty()) return;
  verify::VerifySettings& settings = options.verification;
  settings.onnxruntime = verify::find_onnxruntime(options.onnxruntime_library);
  log_debug(fmt::format("{} from {}", settings.onnxruntime.title, settings.onnxruntime.source));
  settings.learns = options.command == Command::repair || !options.save_profile.empty();
  settings.makes_reproducer = !options.save_reproducer.empty();
  settings.lists_layers = options.verbose;
  if (!options.quiet) settings.progress = options.verbose ? log_debug : show_status;
  const auto& target = options.settings.target;
  if (!options.runner.empty()) {
    settings.target = verify::users_runner(options.runner);
  } else if (target && target->runtime != "onnxruntime") {
    settings.target = verify::built_in_runner(target->runtime, target->title);
    if (!settings.target) settings.target_without_runner = target->title;
  }
}

report::FileReport process_model(const Job& job, const Options& options) {
  report::FileReport report{.path = job.input, .error = job.error};
  if (!job.error.empty()) return report;
  try {
    fill_report(job, options, report);
    return report;
  } catch (const InternalError& error) {
    report.error = internal_fault(error.what());
  } catch (const Error& error) {
    report.error = error.what();
    if (!report.error.ends_with('.') && !report.error.ends_with('?')) report.error += '.';
  } catch (const std::bad_alloc&) {
    report.error = "out of memory. Free some, or lower -j.";
  } catch (const std::exception& error) {
    report.error = internal_fault(error.what());
  }
  // Nothing was written, so nothing was fixed.
  report.findings.clear();
  report.facts = {};
  report.changed = false;
  return report;
}

}  // namespace onnx_fix::cli
