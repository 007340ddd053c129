#include "apps/onnx-fix/process_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <new>
#include <set>
#include <utility>

#include "apps/onnx-fix/console.h"
#include "lib/compare/value_ranges.h"
#include "lib/compare/verdicts/verifier.h"
#include "lib/graph/infer/infer.h"
#include "lib/graph/model.h"
#include "lib/instrument/reach.h"
#include "lib/io/model_file.h"
#include "lib/io/strip_source.h"
#include "lib/platform/error.h"
#include "lib/rewrite/pass_manager.h"
#include "passes/rules.h"

namespace onnx_fix::cli {
namespace {

class StepTimer {
 public:
  StepTimer(const Job& job, const Options& options) : path_(job.input), logs_(options.verbose) {}

  /// Logs the time since the last step.
  void finished(std::string_view step) {
    const auto now = std::chrono::steady_clock::now();
    log(step, std::chrono::duration<double>(now - std::exchange(start_, now)).count());
  }

  void log(std::string_view step, double seconds) const {
    if (logs_) log_debug(fmt::format("{}: {:8.2f} ms  {}", path_, seconds * 1e3, step));
  }

 private:
  std::string_view path_;
  bool logs_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// With --verify, it also notes in `repair` which values are meant to change.
RunResult run_rules(io::ModelFile& file, const Options& options, StepTimer& timer,
                    verify::Repair& repair) {
  Model model(file.proto(), &file);
  infer::load(model);
  timer.finished("index");
  Settings settings = options.settings;
  if (!options.verification.test_data.empty()) {
    settings.measure_values = [&](Model& edited) {
      return verify::measure_value_ranges(edited, file, options.verification);
    };
  }
  settings.record_changes = options.diff || options.format == Format::markdown;
  RunResult result = run_passes(model, passes::pipeline(), settings);
  for (const auto& [stage, seconds] : result.timings) {
    // A line for every rule would bury the findings that -v is asked for.
    if (seconds >= 1e-3) timer.log("  " + stage, seconds);
  }
  if (options.verify && result.changed) {
    repair.changed = true;
    repair.corrected_values = verify::corrected_values(model);
    repair.corrected_values.insert(result.corrected_outputs.begin(),
                                   result.corrected_outputs.end());
  }
  timer.finished("rules and validation");
  return result;
}

/// What was left unrepaired is the likeliest cause of a failure, so the message names it.
void require_passed(const report::Verification& verification,
                    const std::vector<Finding>& findings) {
  using Status = report::Verification::Status;
  if (verification.status == Status::passed) return;
  std::string message =
      fmt::format("verification {}, so nothing was written: {}.",
                  verification.status == Status::failed ? "failed in " + verification.runtime
                                                        : "could not be carried out",
                  fmt::join(verification.details, "; "));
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

/// `check` runs the file as it is, whatever the rules would repair.
void verify_unrepaired(const Job& job, const Options& options, report::FileReport& report) {
  verify::Verdict verdict = verify::Verifier(options.verification).verify_model(job.input);
  const report::Verification& verification = report.verification.emplace(verdict.verification);
  if (verification.status == report::Verification::Status::not_run) {
    throw Error(fmt::format("verification could not be carried out: {}",
                            fmt::join(verification.details, "; ")));
  }
  add_findings(std::move(verdict.findings), options.settings, report);
}

void fill_report(const Job& job, const Options& options, report::FileReport& report) {
  StepTimer timer(job, options);
  io::ModelFile file(job.input, {.follow_data_links = options.follow_data_links});
  timer.finished("load");
  verify::Repair repair{.original_path = job.input};
  RunResult result = run_rules(file, options, timer, repair);
  report.findings = std::move(result.findings);
  report.changed = result.changed;
  report.facts = result.facts;
  report.notices = std::move(result.explanations);
  if (job.output.empty()) {
    if (!options.verify) return;
    verify_unrepaired(job, options, report);
    timer.finished("verify");
    return;
  }

  if (const int nodes = options.strip_source ? io::strip_source(file.proto()) : 0) {
    report.changed = result.changed = true;
    report.notices.push_back(fmt::format("removed the paths and source lines of {} node{}", nodes,
                                         nodes == 1 ? "" : "s"));
  }
  std::optional<io::StagedOutput> staged;
  if (result.changed || !options.in_place) {
    staged.emplace(
        file.stage(job.output, result.changed, {.create_folders = !options.output_dir.empty()}));
    timer.finished("write");
  }
  if (options.verify) {
    repair.repaired_path = staged ? staged->path() : job.input;
    verify::Verdict verdict = verify::Verifier(options.verification).verify_repair(repair);
    report.verification = std::move(verdict.verification);
    require_passed(*report.verification, report.findings);
    add_findings(std::move(verdict.findings), options.settings, report);
    timer.finished("verify");
  }
  if (!staged) return;
  for (std::string& notice : staged->commit()) report.notices.push_back(std::move(notice));
  report.output = job.output;
  timer.finished("commit");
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
