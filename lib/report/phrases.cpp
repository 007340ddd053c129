#include "lib/report/phrases.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace onnx_fix::report {
namespace {

/// "2 errors and 1 note".
std::string by_severity(const Totals::Counts& counts) {
  std::vector<std::string> parts;
  if (counts.errors > 0) parts.push_back(counted(counts.errors, "error"));
  if (counts.warnings > 0) parts.push_back(counted(counts.warnings, "warning"));
  if (counts.notes > 0) parts.push_back(counted(counts.notes, "note"));
  return as_list(parts);
}

std::string nothing_found(const Totals& totals) {
  return totals.failed > 0 ? "The checks below found no fault in the models that did not fail."
                           : "The checks below found no fault.";
}

std::string repair_totals(const Report& report, const Totals& totals) {
  std::vector<std::string> sentences;
  if (totals.fixed.all() > 0) {
    sentences.push_back(fmt::format("Fixed {}.", by_severity(totals.fixed)));
  }
  if (const std::size_t left = totals.unfixed.all(); left > 0) {
    sentences.push_back(
        fmt::format("{} {}.", by_severity(totals.unfixed), left == 1 ? "remains" : "remain"));
  }
  if (sentences.empty()) sentences.push_back(nothing_found(totals));
  if (totals.normalisations > 0) {
    sentences.push_back(fmt::format("Made {}, with the same results.",
                                    counted(totals.normalisations, "normalisation")));
  }
  if (report.files.size() == 1) {
    const FileReport& file = report.files.front();
    sentences.push_back(file.output.empty() ? fmt::format("Left {} as it was.", file.path)
                                            : fmt::format("Wrote {}.", file.output));
  }
  return fmt::to_string(fmt::join(sentences, " "));
}

std::string check_totals(const Totals& totals) {
  const Totals::Counts found{.errors = totals.fixed.errors + totals.unfixed.errors,
                             .warnings = totals.fixed.warnings + totals.unfixed.warnings,
                             .notes = totals.fixed.notes + totals.unfixed.notes};
  std::string line =
      found.all() == 0 ? nothing_found(totals) : fmt::format("Found {}.", by_severity(found));
  std::vector<std::string> effects;
  if (totals.fixed.all() > 0) effects.push_back("fix " + by_severity(totals.fixed));
  if (totals.normalisations > 0) {
    effects.push_back("make " + counted(totals.normalisations, "normalisation"));
  }
  if (effects.empty()) return line;
  return fmt::format("{} A repair (-o, --output-dir or --in-place) would {}.", line,
                     fmt::join(effects, ", and "));
}

}  // namespace

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string as_list(const std::vector<std::string>& items) {
  if (items.size() < 2) return items.empty() ? "" : items.front();
  return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

std::string verdict(const Finding& finding, Mode mode) {
  if (is_fixed_on_disk(finding, mode)) return is_normalisation(finding) ? "normalised" : "fixed";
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
      return "what you specified";
    case Evidence::runtime:
      return "the runtime's known behaviour";
    case Evidence::guess:
      break;
  }
  return "a guess";
}

std::string place_of(const SourceLine& source) {
  return fmt::format("{}:{}", source.file, source.line);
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

std::vector<std::string> closing_lines(const Report& report) {
  const Totals totals = totals_of(report);
  const bool repairs = report.mode == Mode::repair;
  std::vector<std::string> lines;
  if (report.mode == Mode::compare) {
    if (totals.failed == 0)
      lines.emplace_back(totals.remaining > 0 ? "The files differ." : "The files agree.");
  } else if (totals.failed < report.files.size()) {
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
