#include <fmt/format.h>

#include <cctype>
#include <set>

#include "lib/report/escape.h"
#include "lib/report/formats.h"
#include "lib/report/mermaid.h"
#include "lib/report/phrases.h"

namespace onnx_fix::report {
namespace {

/// Whether GitHub would make a mention, reference, emoji, link or formula of what starts here.
bool starts_github_markup(std::string_view text, std::size_t at) {
  const std::string_view rest = text.substr(at + 1);
  const auto next = static_cast<unsigned char>(rest.empty() ? ' ' : rest.front());
  if (text[at] == '@') return std::isalnum(next) != 0;
  if (text[at] == '#') return std::isdigit(next) != 0;
  if (text[at] == '.') return text.substr(0, at).ends_with("www");
  if (text[at] != ':') return text[at] == '$';
  const std::size_t end = rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_+-");
  return rest.starts_with("//") || (end > 0 && end < rest.size() && rest[end] == ':');
}

/// Text that makes no markup and ends no table cell.
std::string markdown_text(std::string_view raw) {
  constexpr std::string_view markup = "\\`*_[]<>&|~$#";
  const std::string text = printable(raw);
  std::string out;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (markup.find(text[i]) != std::string_view::npos) out += '\\';
    out += text[i];
    // GitHub looks for those after it has read Markdown, so no escape stops them. A word joiner
    // does. It goes nowhere else, since it would spoil a flag that is copied from a hint.
    if (starts_github_markup(text, i)) out += "&#8288;";
  }
  return out;
}

std::string table_row(const Finding& finding, Mode mode, std::string_view text,
                      std::string_view source) {
  const std::string hint = finding.hint.empty() ? "" : "<br>Hint: " + markdown_text(finding.hint);
  return fmt::format("| {} | `{}` | {}{} | {} |\n", verdict(finding, mode), finding.rule,
                     markdown_text(text), hint, source);
}

std::string source_cell(const Finding& finding) {
  if (!finding.source) return "";
  return fmt::format("{}:{}<br><code>{}</code>", markdown_text(finding.source->file),
                     finding.source->line, markdown_text(finding.source->code));
}

std::string findings_table(const FileReport& file, const Report& report, const Style& style) {
  std::string rows;
  for (const Group& group : group_findings(file.findings)) {
    const Finding& first = *group.front();
    if (style.detail == Style::Detail::errors_only && !report.fails_on(first)) {
      continue;
    }
    const bool lists_all = style.detail == Style::Detail::full;
    const std::size_t listed = lists_all ? group.size() : listed_when_folded(group);
    for (const Finding* finding : std::span(group).first(listed)) {
      rows += table_row(*finding, report.mode, statement(*finding), source_cell(*finding));
    }
    if (listed < group.size()) {
      rows += table_row(first, report.mode, folded_statement(group, listed, report), "");
    }
  }
  if (rows.empty()) return rows;
  return "| Status | Rule | Finding | Source |\n|---|---|---|---|\n" + rows + "\n";
}

std::string file_section(const FileReport& file, const Report& report, const Style& style) {
  std::string body;
  if (file.error.empty()) {
    body = findings_table(file, report, style);
    for (const std::string& remark : remarks(file)) {
      body += "**Note:** " + markdown_text(remark) + "\n\n";
    }
  } else {
    body = "**Failed:** " + markdown_text(file.error) + "\n\n";
  }
  return body.empty() ? body : fmt::format("### {}\n\n{}", markdown_text(file.path), body);
}

/// One for each rule, from the first finding that it repaired.
std::string repair_pictures(const Report& report) {
  std::set<std::string_view> drawn;
  std::string out;
  for (const FileReport& file : report.files) {
    if (!file.error.empty()) continue;
    for (const Finding& finding : file.findings) {
      const bool has_nodes = finding.fixed && !(finding.removed.empty() && finding.added.empty());
      if (!has_nodes || !drawn.insert(finding.rule).second) continue;
      out +=
          fmt::format("**`{}`**: {}\n\n```mermaid\n{}```\n\n", finding.rule,
                      markdown_text(report.rule(finding.rule).summary), mermaid_picture(finding));
    }
  }
  return out.empty() ? out : "### The repairs\n\n" + out;
}

}  // namespace

std::string as_markdown(const Report& report, const Style& style) {
  std::string out = "## onnx-fix\n\n";
  for (const std::string& line : closing_lines(report)) out += markdown_text(line) + "\n\n";
  for (const std::string& text : unchecked_statements(report)) {
    out += "**Note:** " + markdown_text(text) + "\n\n";
  }
  for (const FileReport& file : report.files) out += file_section(file, report, style);
  if (style.detail != Style::Detail::errors_only) out += repair_pictures(report);
  out.pop_back();
  return out;
}

}  // namespace onnx_fix::report
