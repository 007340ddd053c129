#include "apps/onnx-fix/batch.h"

#include <fmt/format.h>

#include <algorithm>

#include "apps/onnx-fix/console.h"
#include "apps/onnx-fix/jobs.h"
#include "apps/onnx-fix/progress_bar.h"
#include "apps/onnx-fix/rule_catalog.h"
#include "apps/onnx-fix/workers.h"
#include "lib/legalize/profile.h"
#include "lib/platform/environment.h"
#include "lib/platform/error.h"
#include "lib/report/escape.h"
#include "lib/report/formats.h"

namespace onnx_fix::cli {
namespace {

using report::FileReport;
using report::Mode;
using report::Report;
using report::Style;

ExitCode exit_code_of(const FileReport& file, const Report& report) {
  if (!file.error.empty()) return ExitCode::failure;
  const auto fails = [&](const Finding& f) { return report.fails_on(f); };
  const bool found =
      report.mode == Mode::diff ? file.changed : std::ranges::any_of(file.findings, fails);
  return found ? ExitCode::findings : ExitCode::success;
}

Style style_for(const Options& options) {
  return {.detail = options.verbose ? Style::Detail::full
                    : options.quiet ? Style::Detail::errors_only
                                    : Style::Detail::folded,
          .color = wants_color(options),
          .is_for_terminal = platform::is_terminal(stdout)};
}

std::string closing_output(const Report& report, Format format, const Style& style) {
  constexpr std::string_view json_bracket = "\\u005b";
  switch (format) {
    case Format::json:
      return report::without_log_commands(report::as_json(report), json_bracket);
    case Format::github:
      return report::as_github(report, style);
    case Format::sarif:
      return report::without_log_commands(report::as_sarif(report), json_bracket);
    case Format::markdown:
      return report::as_markdown(report, style);
    case Format::text:
      break;
  }
  return report::text_summary(report, style);
}

}  // namespace

ExitCode run_batch(const Options& options, Mode mode) {
  serve_if_worker(options);
  const std::vector<Job> jobs = plan_jobs(options);
  if (options.verify && jobs.size() > 1 &&
      !(options.save_profile + options.save_reproducer).empty())
    throw Error("--save-profile and --save-reproducer take one model at a time.");
  const Style style = style_for(options);
  const Settings& settings = options.settings;
  Report report{
      .mode = mode,
      .fail_on = options.fail_on,
      .tool_version = ONNX_FIX_VERSION,
      .rules = rule_catalog(),
      .target = settings.target && settings.target->name != "onnx" ? settings.target->title : "",
      .target_source = settings.target ? options.target : "",
      .targets_onnxruntime = settings.target && settings.target->runtime == "onnxruntime",
      .leaves_out_rules = !settings.select.empty() || !settings.ignore.empty(),
      .lists_changes = mode == Mode::diff || settings.record_changes};
  report.files.resize(jobs.size());
  ProgressBar progress(jobs.size(), options);

  const auto announce = [&](const FileReport& file) {
    const std::string text = options.format == Format::text ? as_text(file, report, style) : "";
    if (options.verification.progress) show_status({});
    if (!text.empty() || !file.error.empty()) progress.erase();
    if (!file.error.empty()) log_error(fmt::format("{}: {}", file.path, file.error));
    print(text);
  };

  // A model is announced once all before it are, so the order does not depend on the workers.
  std::vector<bool> finished(jobs.size());
  std::size_t announced = 0;
  std::size_t count = 0;
  ExitCode code = ExitCode::success;
  run_jobs(jobs, options, [&](std::size_t position, FileReport file) {
    code = std::max(code, exit_code_of(file, report));
    report.files[position] = std::move(file);
    finished[position] = true;
    while (announced < jobs.size() && finished[announced]) announce(report.files[announced++]);
    progress.show(++count);
  });
  progress.erase();
  print(closing_output(report, options.format, style));
  return code;
}

}  // namespace onnx_fix::cli
