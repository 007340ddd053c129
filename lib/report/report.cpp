#include "lib/report/report.h"

#include <algorithm>
#include <array>

namespace onnx_fix::report {

std::string_view format_as(Mode mode) {
  constexpr std::array names{"repair", "check", "diff"};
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
      Totals::Counts& counts = finding.fixed ? totals.fixed : totals.unfixed;
      ++(finding.severity == Severity::error     ? counts.errors
         : finding.severity == Severity::warning ? counts.warnings
                                                 : counts.notes);
    }
  }
  return totals;
}

std::vector<Group> group_findings(const std::vector<Finding>& findings) {
  std::vector<Group> groups;
  for (const Finding& finding : findings) {
    const auto found = std::ranges::find_if(groups, [&](const Group& group) {
      const Finding& first = *group.front();
      // Folding must not hide an operator that stands in a target's way.
      const bool is_by_operator = finding.rule.starts_with("kernel-");
      return first.fixed == finding.fixed && first.severity == finding.severity &&
             first.rule == finding.rule && (!is_by_operator || first.op == finding.op);
    });
    (found == groups.end() ? groups.emplace_back() : *found).push_back(&finding);
  }
  return groups;
}

std::size_t listed_when_folded(const Group& group) {
  const Finding& first = *group.front();
  // What the user must still act on deserves more room than what is done.
  const std::size_t limit = first.severity == Severity::note ? 0 : first.fixed ? 3 : 10;
  // A line that says "1 more" saves nothing.
  return group.size() <= limit + 1 ? group.size() : limit;
}

}  // namespace onnx_fix::report
