#include <fmt/format.h>

#include <fmt/ranges.h>
#include <cctype>
#include <set>

#include "lib/report/coverage.h"
#include "lib/report/escape.h"
#include "lib/report/folding.h"
#include "lib/report/formats.h"
#include "lib/report/loss.h"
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

std::string source_cell(const Entry& entry) {
  std::vector<std::string> parts;
  if (!entry.module_path.empty()) parts.push_back(markdown_text(entry.module_path));
  for (const SourceLine& line : entry.lines) {
    parts.push_back(fmt::format("{}:{}<br><code>{}</code>", markdown_text(line.file), line.line,
                                markdown_text(line.code)));
  }
  return fmt::to_string(fmt::join(parts, "<br>"));
}

std::string findings_table(const FileReport& file, const Report& report, const Style& style) {
  std::string rows;
  for (const Entry& entry : entries_of(file, report, style.detail)) {
    const std::string hint = entry.hint.empty() ? "" : "<br>Hint: " + markdown_text(entry.hint);
    rows +=
        fmt::format("| {} | `{}` | {}{} | {} |\n", verdict(*entry.finding, report.mode),
                    entry.finding->rule, markdown_text(entry.statement), hint, source_cell(entry));
  }
  if (rows.empty()) return rows;
  return "| Status | Rule | Finding | Source |\n|---|---|---|---|\n" + rows + "\n";
}

std::string layers_section(const std::vector<Layer>& layers, const Style& style) {
  std::string out;
  if (const auto chart = loss_chart(layers); !chart.empty())
    out += fmt::format("```\n{}\n```\n\n", fmt::join(chart, "\n"));
  const LayerList list = layers_to_list(layers, style.detail == Style::Detail::full);
  if (list.layers.empty()) return out;
  out += list.heading +
         ":\n\n| Layer | By itself | So far | At output | Verdict |\n|---|--:|--:|--:|---|\n";
  for (const Layer* layer : list.layers) {
    out += fmt::format("| {} | {} | {} | {} | {} |\n", markdown_text(layer_place(*layer)),
                       decibel_text(layer->own_snr_db), decibel_text(layer->snr_db),
                       output_decibel_text(*layer), layer_verdict(*layer));
  }
  return out + "\n";
}

std::string file_section(const FileReport& file, const Report& report, const Style& style) {
  std::string body;
  if (file.error.empty()) {
    body = findings_table(file, report, style);
    for (const std::string& remark : remarks(file)) {
      body += "**Note:** " + markdown_text(remark) + "\n\n";
    }
    if (file.verification) body += layers_section(file.verification->layers, style);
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
  for (const auto& lines : {closing_lines(report), coverage_lines(report)}) {
    for (const std::string& line : lines) out += markdown_text(line) + "\n\n";
  }
  for (const FileReport& file : report.files) out += file_section(file, report, style);
  if (style.detail != Style::Detail::errors_only) out += repair_pictures(report);
  out.pop_back();
  return out;
}

}  // namespace onnx_fix::report
