#include "lib/report/folding.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <span>
#include <tuple>

#include "lib/report/phrases.h"

namespace onnx_fix::report {
namespace {

using Findings = std::vector<const Finding*>;

/// The findings with equal keys, in order of first appearance.
template <class KeyOf>
std::vector<Findings> group_by(const Findings& findings, KeyOf key_of) {
  std::map<decltype(key_of(*findings.front())), std::size_t> positions;
  std::vector<Findings> groups;
  for (const Finding* finding : findings) {
    const auto [position, is_new] = positions.try_emplace(key_of(*finding), groups.size());
    (is_new ? groups.emplace_back() : groups[position->second]).push_back(finding);
  }
  return groups;
}

/// Takes a run of digits, or else one character, off the front of `text`.
std::string_view take_number_or_character(std::string_view& text) {
  const std::string_view taken =
      text.substr(0, std::max<std::size_t>(1, text.find_first_not_of("0123456789")));
  text.remove_prefix(taken.size());
  return taken;
}

std::string with_numbers_masked(std::string_view text) {
  std::string masked;
  while (!text.empty()) {
    const char first = take_number_or_character(text).front();
    masked += std::isdigit(static_cast<unsigned char>(first)) != 0 ? '*' : first;
  }
  return masked;
}

/// "layers.*.fc1" for "layers.0.fc1" and "layers.31.fc1". They differ only in their numbers.
std::string common_pattern(std::string_view a, std::string_view b) {
  std::string pattern;
  while (!a.empty()) {
    const std::string_view part = take_number_or_character(a);
    pattern += part == take_number_or_character(b) ? part : "*";
  }
  return pattern;
}

bool is_about_kernel(const Finding& finding) { return finding.rule.starts_with("kernel-"); }

/// The message without its numbers and quoted names.
std::string reason_of(const Finding& finding) {
  std::string reason;
  bool is_quoted = false;
  for (const char c : with_numbers_masked(finding.message)) {
    is_quoted = is_quoted != (c == '"');
    if (!is_quoted) reason += c;
  }
  return reason;
}

/// Findings of one rule with the same severity and verdict.
auto kind_of(const Finding& finding) {
  // Folding must not hide an operator that stands in a target's way.
  const std::string op = is_about_kernel(finding) ? finding.op : "";
  return std::tuple(finding.rule, finding.severity, finding.fixed, op);
}

/// Equal for one fault that recurs in each layer. A finding with no place in Python stands alone.
/// What stands in a target's way is listed by operator and reason, wherever it is.
auto fault_of(const Finding& finding) {
  using Key = std::tuple<const Finding*, std::string, int, std::string, std::string, std::string>;
  if (is_about_kernel(finding)) return Key(nullptr, "", 0, finding.op, "", reason_of(finding));
  const bool has_place = finding.innermost_source || !finding.module_path.empty();
  const SourceLine line = finding.innermost_source.value_or(SourceLine{});
  return Key(has_place ? nullptr : &finding, line.file, line.line, finding.op,
             with_numbers_masked(finding.module_path), with_numbers_masked(finding.message));
}

Entry entry_of(const Findings& repeats) {
  const Finding& first = *repeats.front();
  Entry entry{.finding = &first,
              .statement = statement(first),
              .hint = first.hint,
              .module_path = first.module_path};
  if (first.innermost_source) entry.lines.push_back(*first.innermost_source);
  if (first.source && first.source != first.innermost_source) entry.lines.push_back(*first.source);
  if (repeats.size() == 1) return entry;

  entry.statement += fmt::format(" (and at {})", counted(repeats.size() - 1, "more node"));
  for (const Finding* repeat : repeats) {
    if (with_numbers_masked(repeat->module_path) != with_numbers_masked(first.module_path))
      continue;
    entry.module_path = common_pattern(entry.module_path, repeat->module_path);
  }
  return entry;
}

Entry count_of_notes(const Findings& notes, const Report& report) {
  const Finding& first = *notes.front();
  const RuleInfo rule = report.rule(first.rule);
  return {.finding = &first,
          .statement = rule.plural.empty() ? fmt::format("{} times: {}", notes.size(), rule.summary)
                                           : fmt::format("{} {}", notes.size(), rule.plural),
          .hint = first.hint,
          .is_count = true};
}

void add_folded(std::vector<Entry>& entries, const Findings& of_a_kind, const Report& report) {
  const Finding& first = *of_a_kind.front();
  if (first.severity == Severity::note && of_a_kind.size() > 1) {
    entries.push_back(count_of_notes(of_a_kind, report));
    return;
  }
  const std::vector<Findings> faults = group_by(of_a_kind, fault_of);
  // What the user must still act on deserves more room than what is done.
  const std::size_t limit = first.fixed ? 3 : 10;
  // A line that says "1 more" saves nothing.
  const std::size_t listed = faults.size() <= limit + 1 ? faults.size() : limit;
  std::size_t rest = of_a_kind.size();
  for (const Findings& repeats : std::span(faults).first(listed)) {
    entries.push_back(entry_of(repeats));
    rest -= repeats.size();
  }
  if (rest == 0) return;
  entries.push_back({.finding = &first,
                     .statement = fmt::format("{} more of this kind (-v lists them)", rest),
                     .is_count = true});
}

}  // namespace

std::vector<Entry> entries_of(const FileReport& file, const Report& report, Style::Detail detail,
                              bool lists_repairs) {
  Findings findings;
  for (const Finding& finding : file.findings) findings.push_back(&finding);
  std::ranges::stable_sort(findings, {}, [](const Finding* finding) {
    return std::tuple(finding->severity, is_normalisation(*finding), finding->fixed);
  });

  std::vector<Entry> entries;
  for (const Findings& of_a_kind : group_by(findings, kind_of)) {
    const Finding& first = *of_a_kind.front();
    if (detail == Style::Detail::full || (lists_repairs && first.fixed)) {
      for (const Finding* finding : of_a_kind) entries.push_back(entry_of({finding}));
    } else if (detail == Style::Detail::folded || report.fails_on(first)) {
      add_folded(entries, of_a_kind, report);
    }
  }
  return entries;
}

}  // namespace onnx_fix::report
