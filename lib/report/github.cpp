#include <fmt/format.h>

#include "lib/report/checkout.h"
#include "lib/report/escape.h"
#include "lib/report/formats.h"
#include "lib/report/phrases.h"

namespace onnx_fix::report {
namespace {

std::string percent_code(char c) { return fmt::format("%{:02X}", static_cast<std::uint8_t>(c)); }

std::string command_data(std::string_view text) { return printable(text, "%", percent_code); }

std::string command_property(std::string_view text) { return printable(text, "%:,", percent_code); }

struct Annotation {
  Severity severity = Severity::note;
  std::string file;
  int line = 0;
  std::string title;
  std::vector<std::string> lines;
};

std::string workflow_command(const Annotation& annotation) {
  const bool is_note = annotation.severity == Severity::note;
  std::string out = fmt::format("::{} ", is_note ? "notice" : format_as(annotation.severity));
  if (!annotation.file.empty()) out += "file=" + command_property(annotation.file) + ",";
  if (annotation.line > 0) out += fmt::format("line={},", annotation.line);
  out += "title=" + command_property(annotation.title);
  const char* separator = "::";
  for (const std::string& line : annotation.lines) {
    out += separator + command_data(line);
    separator = "%0A";
  }
  return out + "\n";
}

Annotation annotation_of(const Finding& finding, std::string_view text, const FileReport& file,
                         Mode mode, const Checkout& checkout) {
  Annotation annotation{
      .severity = is_fixed_on_disk(finding, mode) ? Severity::note : finding.severity,
      .file = checkout.path_of(file.path),
      .title = fmt::format("onnx-fix ({})", finding.rule),
      .lines = {fmt::format("{}: {}: {}", file.path, verdict(finding, mode), text)}};
  if (!finding.hint.empty()) annotation.lines.push_back("hint: " + finding.hint);
  return annotation;
}

std::string annotate_group(const Group& group, const FileReport& file, const Report& report,
                           const Style& style, Checkout& checkout) {
  const bool lists_all = style.detail == Style::Detail::full;
  const std::size_t listed = lists_all ? group.size() : listed_when_folded(group);
  std::string out;
  for (const Finding* finding : std::span(group).first(listed)) {
    Annotation annotation =
        annotation_of(*finding, statement(*finding), file, report.mode, checkout);
    if (const auto& source = finding->source) {
      if (const auto path = checkout.find(*source, file.path)) {
        annotation.file = *path;
        annotation.line = source->line;
      } else {
        annotation.lines.push_back(
            fmt::format("{}:{}  {}", source->file, source->line, source->code));
      }
    }
    out += workflow_command(annotation);
  }
  if (listed == group.size()) return out;
  const std::string rest = folded_statement(group, listed, report);
  return out + workflow_command(annotation_of(*group.front(), rest, file, report.mode, checkout));
}

}  // namespace

std::string as_github(const Report& report, const Style& style) {
  Checkout checkout;
  const bool is_quiet = style.detail == Style::Detail::errors_only;
  std::string out;
  const auto annotate_file = [&](Severity severity, const FileReport& file, std::string_view text) {
    out += workflow_command({.severity = severity,
                             .file = checkout.path_of(file.path),
                             .title = "onnx-fix",
                             .lines = {fmt::format("{}: {}", file.path, text)}});
  };
  for (const FileReport& file : report.files) {
    if (!file.error.empty()) {
      annotate_file(Severity::error, file, file.error);
      continue;
    }
    for (const Group& group : group_findings(file.findings)) {
      if (is_quiet && !report.fails_on(*group.front())) continue;
      out += annotate_group(group, file, report, style, checkout);
    }
    if (is_quiet) continue;
    for (const std::string& remark : remarks(file)) annotate_file(Severity::note, file, remark);
  }
  if (is_quiet) return out;
  for (const std::string& text : unchecked_statements(report)) {
    out += workflow_command({.title = "onnx-fix", .lines = {text}});
  }
  for (const std::string& line : closing_lines(report)) {
    out += printable(line) + "\n";
  }
  return out;
}

}  // namespace onnx_fix::report
