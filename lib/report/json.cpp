#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "lib/report/coverage.h"
#include "lib/report/escape.h"
#include "lib/report/formats.h"

namespace onnx_fix::report {
namespace {

using Json = nlohmann::ordered_json;

/// Raised when a key is removed or changes its meaning.
constexpr int json_report_version = 1;

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(valid_utf8(text)); }

Json json_list(const std::vector<std::string>& texts) {
  Json list = Json::array();
  for (const std::string& text : texts) list.push_back(valid_utf8(text));
  return list;
}

Json json_list(const std::vector<NodeText>& nodes) {
  Json list = Json::array();
  for (const NodeText& node : nodes) {
    list.push_back({{"op", valid_utf8(node.op)},
                    {"attributes", valid_utf8(node.attributes)},
                    {"inputs", json_list(node.inputs)},
                    {"outputs", json_list(node.outputs)}});
  }
  return list;
}

Json json_of(const std::optional<SourceLine>& source) {
  if (!source) return nullptr;
  return {{"file", valid_utf8(source->file)},
          {"line", source->line},
          {"code", valid_utf8(source->code)}};
}

Json json_of(const Coverage& coverage) {
  return {{"checked", json_list(coverage.checked)},
          {"not_checked", json_list(coverage.not_checked)},
          {"next_step", text_or_null(coverage.next_step)}};
}

Json number_or_null(std::optional<double> number) { return number ? Json(*number) : Json(); }

Json json_of(const std::optional<Departure>& departure) {
  if (!departure) return nullptr;
  constexpr std::array kinds{"values", "shape", "does-not-load", "fails"};
  return {{"kind", kinds.at(static_cast<std::size_t>(departure->kind))},
          {"value", text_or_null(departure->value)},
          {"reference_value", text_or_null(departure->reference_value)},
          {"outputs", json_list(departure->outputs)},
          {"inputs", valid_utf8(departure->inputs)},
          {"runtime", valid_utf8(departure->runtime)},
          {"reference", text_or_null(departure->reference)},
          {"detail", valid_utf8(departure->detail)},
          {"max_error", number_or_null(departure->max_error)},
          {"mean_error", number_or_null(departure->mean_error)},
          {"cosine", number_or_null(departure->cosine)},
          {"snr_db", number_or_null(departure->snr_db)},
          {"only_beside_other_nodes", departure->only_beside_other_nodes}};
}

Json json_of(const std::optional<Verification>& verification) {
  if (!verification) return nullptr;
  Json json{{"status", format_as(verification->status)},
            {"runtime", text_or_null(verification->runtime)},
            {"details", json_list(verification->details)},
            {"runs", Json::array()},
            {"precision", verification->precision},
            {"outputs", Json::array()},
            {"layers", Json::array()}};
  for (const Verification::Run& run : verification->runs) {
    json["runs"].push_back(
        {{"inputs", valid_utf8(run.inputs)}, {"outcome", format_as(run.outcome)}});
  }
  // An infinite ratio becomes null.
  for (const Layer& layer : verification->layers) {
    json["layers"].push_back({{"op", valid_utf8(layer.op)},
                              {"node", valid_utf8(layer.node)},
                              {"value", valid_utf8(layer.value)},
                              {"module", text_or_null(layer.module_path)},
                              {"source", json_of(layer.source)},
                              {"nodes", json_list(layer.nodes)},
                              {"snr_db", layer.snr_db},
                              {"own_snr_db", layer.own_snr_db},
                              {"output_snr_db", number_or_null(layer.output_snr_db)},
                              {"broken", layer.is_broken}});
  }
  for (const Verification::Output& output : verification->outputs) {
    json["outputs"].push_back({{"name", valid_utf8(output.name)},
                               {"agrees", output.agrees},
                               {"max_error", number_or_null(output.max_error)},
                               {"cosine", number_or_null(output.cosine)},
                               {"snr_db", number_or_null(output.snr_db)}});
  }
  return json;
}

Json json_of(const Finding& finding, const Report& report) {
  Json json{{"rule", finding.rule},
            {"severity", format_as(finding.severity)},
            {"fixed", is_fixed_on_disk(finding, report.mode)},
            {"fixable", finding.fixed},
            {"message", valid_utf8(finding.message)},
            {"hint", text_or_null(finding.hint)},
            {"evidence", format_as(finding.evidence)},
            {"changes_results", finding.changes_results},
            {"scope", text_or_null(finding.scope)},
            {"op", text_or_null(finding.op)},
            {"node", text_or_null(finding.node)},
            {"source", json_of(finding.source)},
            {"innermost_source", json_of(finding.innermost_source)},
            {"module", text_or_null(finding.module_path)},
            {"departure", json_of(finding.departure)}};
  if (report.lists_changes) {
    json["removed"] = json_list(finding.removed);
    json["added"] = json_list(finding.added);
  }
  return json;
}

constexpr std::string_view lost_calls =
    "this PyTorch export records no calls, so faults that only they reveal (an ignored dtype= or "
    "other argument, some scatter means) could not be checked; export with dynamo=True and run "
    "onnx-fix before any optimizer";

Json json_of(const FileReport& file, const Report& report) {
  const Mode mode = report.mode;
  Json json{{"path", valid_utf8(file.path)},
            {"status", format_as(status_of(file, mode))},
            {"target", text_or_null(report.target_source)},
            {"output", text_or_null(file.output)},
            {"changed", file.changed},
            {"error", text_or_null(file.error)},
            {"findings", Json::array()},
            {"unchecked", text_or_null(file.facts.has_lost_calls() ? lost_calls : "")},
            {"coverage", json_of(coverage_of({&file, 1}, report))},
            {"notices", json_list(file.notices)},
            {"verification", json_of(file.verification)}};
  Json& findings = json["findings"];
  for (const Finding& finding : file.findings) findings.push_back(json_of(finding, report));
  return json;
}

}  // namespace

std::string as_json(const Report& report) {
  const Totals totals = totals_of(report);
  const bool repairs = report.mode == Mode::repair;
  Json json{{"version", json_report_version},
            {"tool_version", report.tool_version},
            {"mode", format_as(report.mode)},
            {"summary",
             {{"clean", totals.clean},
              {"repaired", repairs ? totals.repaired : 0},
              {"repairable", repairs ? 0 : totals.repaired},
              {"remaining", totals.remaining},
              {"failed", totals.failed}}},
            {"files", Json::array()}};
  Json& files = json["files"];
  for (const FileReport& file : report.files) files.push_back(json_of(file, report));
  // ASCII alone, so that no terminal acts on it and no locale misreads it.
  return json.dump(2, ' ', /*ensure_ascii=*/true) + "\n";
}

}  // namespace onnx_fix::report
