#include "lib/report/phrases.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace onnx_fix::report {
namespace {

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// "2 errors, 1 note".
std::string by_severity(const Totals::Counts& counts) {
  std::vector<std::string> parts;
  if (counts.errors > 0) parts.push_back(counted(counts.errors, "error"));
  if (counts.warnings > 0) parts.push_back(counted(counts.warnings, "warning"));
  if (counts.notes > 0) parts.push_back(counted(counts.notes, "note"));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string repair_totals(const Report& report, const Totals& totals) {
  std::string line =
      fmt::format("{} fixed, {} remaining", totals.fixed.all(), totals.unfixed.errors);
  const Totals::Counts lesser{.warnings = totals.unfixed.warnings, .notes = totals.unfixed.notes};
  if (lesser.all() > 0) line += ", " + by_severity(lesser);
  if (report.files.size() > 1) return line + ".";
  const FileReport& file = report.files.front();
  if (file.output.empty()) return fmt::format("{}. Left {} as it was.", line, file.path);
  return fmt::format("{}. Wrote {}.", line, file.output);
}

std::string check_totals(const Totals& totals) {
  const Totals::Counts found{.errors = totals.fixed.errors + totals.unfixed.errors,
                             .warnings = totals.fixed.warnings + totals.unfixed.warnings,
                             .notes = totals.fixed.notes + totals.unfixed.notes};
  if (found.all() == 0) {
    return totals.failed > 0 ? "No faults found in the models that did not fail."
                             : "No faults found.";
  }
  if (totals.fixed.all() == 0) return fmt::format("Found {}.", by_severity(found));
  return fmt::format("Found {}. {} fixable with -o, --output-dir or --in-place.",
                     by_severity(found), totals.fixed.all());
}

}  // namespace

std::string verdict(const Finding& finding, Mode mode) {
  if (is_fixed_on_disk(finding, mode)) return "fixed";
  return fmt::format("{}{}", finding.severity, finding.fixed ? " (fixable)" : "");
}

std::string subject(const Finding& finding) {
  if (finding.op.empty() && finding.node.empty()) return finding.scope;
  return fmt::format("{} \"{}\"{}{}", finding.op, finding.node, finding.scope.empty() ? "" : " in ",
                     finding.scope);
}

std::string statement(const Finding& finding) {
  const std::string about = subject(finding);
  return about.empty() ? finding.message : about + ": " + finding.message;
}

std::string_view in_words(Evidence evidence) {
  switch (evidence) {
    case Evidence::specification:
      return "the ONNX specification";
    case Evidence::recorded_call:
      return "the recorded call";
    case Evidence::aten_node:
      return "an ATen node left in the file";
    case Evidence::exporter_name:
      return "the exporter's names";
    case Evidence::graph_form:
      return "the form of the graph";
    case Evidence::assumption:
      return "--assume";
    case Evidence::runtime:
      return "the runtime's known behaviour";
    case Evidence::guess:
      break;
  }
  return "a guess";
}

std::string folded_statement(const Group& group, std::size_t listed, const Report& report) {
  if (listed > 0) return fmt::format("{} more of this kind (-v lists them)", group.size() - listed);
  const RuleInfo rule = report.rule(group.front()->rule);
  if (!rule.plural.empty()) return fmt::format("{} {}", group.size(), rule.plural);
  return fmt::format("{} times: {}", group.size(), rule.summary);
}

std::string listing(const NodeText& node) {
  const std::string attributes = node.attributes.empty() ? "" : "<" + node.attributes + ">";
  return fmt::format("{} = {}{}({})", fmt::join(node.outputs, ", "), node.op, attributes,
                     fmt::join(node.inputs, ", "));
}

std::vector<std::string> remarks(const FileReport& file) {
  std::vector<std::string> sentences = file.notices;
  if (const auto& verification = file.verification) {
    const bool passed = verification->status == Verification::Status::passed;
    sentences.push_back(fmt::format("{}verified in {}: {}", passed ? "" : "not ",
                                    verification->runtime, fmt::join(verification->details, "; ")));
  }
  return sentences;
}

std::vector<std::string> unchecked_statements(const Report& report) {
  std::map<std::string_view, std::vector<std::string_view>> paths;
  for (const FileReport& file : report.files) {
    if (!file.unchecked.empty()) paths[file.unchecked].push_back(file.path);
  }
  std::vector<std::string> statements;
  statements.reserve(paths.size());
  for (const auto& [reason, models] : paths) {
    const std::string others =
        models.size() == 1 ? "" : " and " + counted(models.size() - 1, "other model");
    statements.push_back(fmt::format("{}{}: {}", models.front(), others, reason));
  }
  return statements;
}

std::vector<std::string> closing_lines(const Report& report) {
  const Totals totals = totals_of(report);
  const bool repairs = report.mode == Mode::repair;
  std::vector<std::string> lines;
  if (totals.failed < report.files.size()) {
    lines.push_back(repairs ? repair_totals(report, totals) : check_totals(totals));
  }
  if (report.files.size() > 1) {
    lines.push_back(fmt::format("{} models: {} {}, {} clean, {} with errors remaining, {} failed.",
                                report.files.size(), totals.repaired,
                                repairs ? "repaired" : "repairable", totals.clean, totals.remaining,
                                totals.failed));
  }
  return lines;
}

}  // namespace onnx_fix::report
