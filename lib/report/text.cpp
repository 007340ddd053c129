#include <fmt/format.h>

#include "lib/report/escape.h"
#include "lib/report/formats.h"
#include "lib/report/phrases.h"

namespace onnx_fix::report {
namespace {

/// The terminal's own codes.
enum class Ink : std::uint8_t { bold = 1, dim = 2, red = 31, green = 32, yellow = 33, cyan = 36 };

std::string paint(std::string_view text, Ink ink, const Style& style) {
  if (!style.color) return printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(ink), printable(text));
}

/// GitHub's runner takes a line for a command if it starts with `::`, even after spaces.
std::string without_leading_commands(std::string text) {
  for (std::size_t line = 0; line < text.size(); line = text.find('\n', line) + 1) {
    const auto start = text.find_first_not_of(' ', line);
    if (text.compare(start, 2, "::") == 0) text.replace(start, 1, "\\x3a");
  }
  return text;
}

class TextWriter {
 public:
  TextWriter(const FileReport& file, const Report& report, const Style& style)
      : file_(file), report_(report), style_(style) {}

  std::string write() && {
    for (const Group& group : group_findings(file_.findings)) {
      if (is_shown(*group.front())) write_group(group);
    }
    if (style_.detail == Style::Detail::errors_only) return std::move(out_);
    for (const std::string& notice : file_.notices) {
      headline("note", Ink::cyan, notice);
    }
    if (file_.verification) {
      const std::string result = file_.verification->status == Verification::Status::passed
                                     ? paint("verified", Ink::green, style_)
                                     : paint("not verified", Ink::red, style_);
      out_ += fmt::format("{}: {} in {}\n", paint(file_.path, Ink::bold, style_), result,
                          printable(file_.verification->runtime));
      for (const std::string& detail : file_.verification->details) {
        out_ += "  " + printable(detail) + "\n";
      }
    }
    return std::move(out_);
  }

 private:
  [[nodiscard]] bool is_diffed(const Finding& finding) const {
    return finding.fixed && report_.mode == Mode::diff;
  }

  [[nodiscard]] bool is_shown(const Finding& finding) const {
    return style_.detail != Style::Detail::errors_only || is_diffed(finding) ||
           report_.fails_on(finding);
  }

  void write_group(const Group& group) {
    const Finding& first = *group.front();
    const bool lists_all = style_.detail == Style::Detail::full || is_diffed(first);
    const std::size_t listed = lists_all ? group.size() : listed_when_folded(group);
    for (std::size_t i = 0; i < listed; ++i) write_finding(*group[i]);
    if (listed == group.size()) return;
    headline(first, folded_statement(group, listed, report_));
    if (listed == 0) write_hint(first);
  }

  void write_finding(const Finding& finding) {
    headline(finding, statement(finding));
    if (const auto& source = finding.source) {
      const std::string place = fmt::format("{}:{}", source->file, source->line);
      out_ += fmt::format("  {}  {}\n", paint(place, Ink::cyan, style_), printable(source->code));
    }
    const std::string evidence = fmt::format("evidence: {}", in_words(finding.evidence));
    out_ += "  " + paint(evidence, Ink::dim, style_) + "\n";
    write_hint(finding);
    if (!is_diffed(finding)) return;
    for (const NodeText& node : finding.removed) {
      out_ += paint("- " + listing(node), Ink::red, style_) + "\n";
    }
    for (const NodeText& node : finding.added) {
      out_ += paint("+ " + listing(node), Ink::green, style_) + "\n";
    }
  }

  void write_hint(const Finding& finding) {
    if (finding.hint.empty()) return;
    out_ += fmt::format("  {} {}\n", paint("hint:", Ink::bold, style_), printable(finding.hint));
  }

  void headline(const Finding& finding, std::string_view text) {
    const Ink ink = is_fixed_on_disk(finding, report_.mode) ? Ink::green
                    : finding.severity == Severity::error   ? Ink::red
                    : finding.severity == Severity::warning ? Ink::yellow
                                                            : Ink::cyan;
    headline(verdict(finding, report_.mode), ink, text, finding.rule);
  }

  void headline(std::string_view label, Ink ink, std::string_view text,
                std::string_view rule = {}) {
    out_ += fmt::format("{}: {}: {}", paint(file_.path, Ink::bold, style_),
                        paint(label, ink, style_), printable(text));
    if (!rule.empty()) out_ += " " + paint(fmt::format("[{}]", rule), Ink::dim, style_);
    out_ += '\n';
  }

  const FileReport& file_;
  const Report& report_;
  const Style& style_;
  std::string out_;
};

}  // namespace

std::string as_text(const FileReport& file, const Report& report, const Style& style) {
  if (!file.error.empty()) return "";
  return without_leading_commands(TextWriter(file, report, style).write());
}

std::string text_summary(const Report& report, const Style& style) {
  std::string out;
  if (style.detail == Style::Detail::errors_only) return out;
  for (const std::string& text : unchecked_statements(report)) out += printable(text) + "\n";
  for (const std::string& line : closing_lines(report)) out += paint(line, Ink::bold, style) + "\n";
  return out;
}

}  // namespace onnx_fix::report
