#include "lib/report/report.h"

#include <algorithm>
#include <array>

namespace onnx_fix::report {

std::string_view format_as(Mode mode) {
  constexpr std::array names{"repair", "check", "diff", "compare"};
  return names.at(static_cast<std::size_t>(mode));
}

std::string_view format_as(Verification::Status status) {
  constexpr std::array names{"passed", "failed", "not-run"};
  return names.at(static_cast<std::size_t>(status));
}

std::string_view format_as(Verification::Run::Outcome outcome) {
  constexpr std::array names{"runs", "matches", "differs", "fails"};
  return names.at(static_cast<std::size_t>(outcome));
}

std::string_view format_as(Status status) {
  constexpr std::array names{"clean", "repaired", "repairable", "remaining", "failed"};
  return names.at(static_cast<std::size_t>(status));
}

Status status_of(const FileReport& file, Mode mode) {
  if (!file.error.empty()) return Status::failed;
  const auto is_left = [](const Finding& f) { return !f.fixed && f.severity == Severity::error; };
  if (std::ranges::any_of(file.findings, is_left)) return Status::remaining;
  if (!file.changed) return Status::clean;
  return mode == Mode::repair ? Status::repaired : Status::repairable;
}

bool is_fixed_on_disk(const Finding& finding, Mode mode) {
  return finding.fixed && mode == Mode::repair;
}

bool is_normalisation(const Finding& finding) {
  return finding.fixed && finding.severity == Severity::note && !finding.changes_results;
}

bool Report::fails_on(const Finding& finding) const {
  return finding.severity <= fail_on && !is_fixed_on_disk(finding, mode);
}

RuleInfo Report::rule(std::string_view name) const {
  const auto found = std::ranges::find(rules, name, &RuleInfo::name);
  return found == rules.end() ? RuleInfo{.name = name} : *found;
}

Totals totals_of(const Report& report) {
  Totals totals;
  for (const FileReport& file : report.files) {
    const Status status = status_of(file, report.mode);
    if (status == Status::failed) {
      ++totals.failed;
      continue;
    }
    ++(status == Status::clean       ? totals.clean
       : status == Status::remaining ? totals.remaining
                                     : totals.repaired);
    for (const Finding& finding : file.findings) {
      if (is_normalisation(finding)) {
        ++totals.normalisations;
        continue;
      }
      Totals::Counts& counts = finding.fixed ? totals.fixed : totals.unfixed;
      ++(finding.severity == Severity::error     ? counts.errors
         : finding.severity == Severity::warning ? counts.warnings
                                                 : counts.notes);
    }
  }
  return totals;
}

}  // namespace onnx_fix::report
