#include <fmt/format.h>

#include "lib/report/checkout.h"
#include "lib/report/coverage.h"
#include "lib/report/escape.h"
#include "lib/report/folding.h"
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

Annotation annotation_of(const Entry& entry, const FileReport& file, Mode mode,
                         Checkout& checkout) {
  const Finding& finding = *entry.finding;
  Annotation annotation{
      .severity = is_fixed_on_disk(finding, mode) ? Severity::note : finding.severity,
      .file = checkout.path_of(file.path),
      .title = fmt::format("onnx-fix ({})", finding.rule),
      .lines = {fmt::format("{}: {}: {}", file.path, verdict(finding, mode), entry.statement)}};
  if (!entry.hint.empty()) annotation.lines.push_back("hint: " + entry.hint);
  if (!entry.module_path.empty()) annotation.lines.push_back("in " + entry.module_path);
  for (const SourceLine& line : entry.lines) {
    if (const auto path = annotation.line == 0 ? checkout.find(line, file.path) : std::nullopt) {
      annotation.file = *path;
      annotation.line = line.line;
    } else {
      annotation.lines.push_back(fmt::format("{}  {}", place_of(line), line.code));
    }
  }
  return annotation;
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
    for (const Entry& entry : entries_of(file, report, style.detail)) {
      out += workflow_command(annotation_of(entry, file, report.mode, checkout));
    }
    if (is_quiet) continue;
    for (const std::string& remark : remarks(file)) annotate_file(Severity::note, file, remark);
  }
  if (is_quiet) return out;
  for (const auto& lines : {closing_lines(report), coverage_lines(report)}) {
    for (const std::string& line : lines) out += printable(line) + "\n";
  }
  return out;
}

}  // namespace onnx_fix::report
