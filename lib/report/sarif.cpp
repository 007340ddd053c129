#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>

#include "lib/platform/path.h"
#include "lib/report/checkout.h"
#include "lib/report/coverage.h"
#include "lib/report/escape.h"
#include "lib/report/formats.h"
#include "lib/report/phrases.h"
#include "lib/report/rule_page.h"

namespace onnx_fix::report {
namespace {

using Sarif = nlohmann::ordered_json;

/// In a SARIF message, brackets make a link and braces a placeholder.
Sarif sarif_message(std::string_view text) {
  const auto literal = [](char c) {
    return c == '{' || c == '}' ? std::string(2, c) : std::string{'\\', c};
  };
  return {{"text", printable(text, "[]{}", literal)}};
}

std::string file_uri(std::string_view path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  if (uri.empty() && platform::has_root(std::string(path))) {
    uri = fmt::format("file:///{}", path.substr(0, 2));  // a drive
    path.remove_prefix(2);
  }
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = std::isalnum(byte) != 0 || c == '/' || c == '-' || c == '.' || c == '_';
    uri += is_plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

/// Code scanning wants a line even in a binary file, so a model's is 1.
Sarif sarif_location(std::string_view path, int line = 1) {
  return {{"physicalLocation",
           {{"artifactLocation", {{"uri", file_uri(path)}}}, {"region", {{"startLine", line}}}}}};
}

Sarif sarif_rule(const RuleInfo& rule) {
  Sarif json{{"id", rule.name},
             {"shortDescription", {{"text", rule.summary}}},
             {"defaultConfiguration", {{"level", format_as(rule.severity)}}}};
  if (rule.page.empty()) return json;
  const std::string page = without_relative_links(rule.page);
  json["fullDescription"] = {{"text", description_in(page)}};
  json["help"] = {{"text", page}, {"markdown", page}};
  return json;
}

/// Stays the same when lines move, or when a new export numbers its nodes otherwise.
std::string fingerprint(const Finding& finding, std::string_view model) {
  const std::string place = finding.innermost_source      ? finding.innermost_source->code
                            : finding.module_path.empty() ? subject(finding)
                                                          : "";
  // FNV-1a, since std::hash may differ from build to build.
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : fmt::format("{}\n{}\n{}\n{}\n{}", finding.rule, model, finding.module_path,
                                  finding.op, place)) {
    hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  }
  return fmt::format("{:016x}", hash);
}

Sarif sarif_result(const Finding& finding, const FileReport& file, Mode mode, Checkout& checkout) {
  const bool is_done = is_fixed_on_disk(finding, mode);
  const std::string model = checkout.path_of(file.path);
  const auto source = finding.source ? checkout.find(*finding.source, file.path) : std::nullopt;
  Sarif location = finding.source && source ? sarif_location(*source, finding.source->line)
                                            : sarif_location(model);
  if (!finding.node.empty()) {
    location["logicalLocations"].push_back(
        {{"name", printable(finding.node)}, {"fullyQualifiedName", printable(subject(finding))}});
  }
  if (!finding.module_path.empty()) {
    location["logicalLocations"].push_back(
        {{"fullyQualifiedName", printable(finding.module_path)}, {"kind", "module"}});
  }
  const std::string text =
      fmt::format("{}: {}: {}{}{}", file.path, verdict(finding, mode), statement(finding),
                  finding.hint.empty() ? "" : ". Hint: ", finding.hint);
  return {{"ruleId", finding.rule},
          {"level", format_as(is_done ? Severity::note : finding.severity)},
          {"message", sarif_message(text)},
          {"analysisTarget", {{"uri", file_uri(model)}}},
          {"locations", Sarif::array({location})},
          {"properties",
           {{"fixed", is_done},
            {"fixable", finding.fixed},
            {"evidence", format_as(finding.evidence)},
            {"changesResults", finding.changes_results}}}};
}

}  // namespace

std::string as_sarif(const Report& report) {
  Checkout checkout;
  std::vector<std::string_view> rule_names;
  std::map<std::string, int> occurrences;
  Sarif rules = Sarif::array();
  Sarif results = Sarif::array();
  Sarif notifications = Sarif::array();
  const auto notify = [&](const char* level, const FileReport& file, std::string_view text) {
    notifications.push_back(
        {{"level", level},
         {"message", sarif_message(fmt::format("{}: {}", file.path, text))},
         {"locations", Sarif::array({sarif_location(checkout.path_of(file.path))})}});
  };
  for (const FileReport& file : report.files) {
    if (!file.error.empty()) {
      notify("error", file, file.error);
      continue;
    }
    notify("note", file, "not checked: " + as_list(coverage_of({&file, 1}, report).not_checked));
    for (const std::string& remark : remarks(file)) notify("note", file, remark);
    for (const Finding& finding : file.findings) {
      const auto index = std::ranges::find(rule_names, finding.rule) - rule_names.begin();
      if (index == std::ssize(rule_names)) {
        rule_names.emplace_back(finding.rule);
        rules.push_back(sarif_rule(report.rule(finding.rule)));
      }
      results.push_back(sarif_result(finding, file, report.mode, checkout));
      results.back()["ruleIndex"] = index;
      const std::string print = fingerprint(finding, checkout.path_of(file.path));
      results.back()["partialFingerprints"]["onnxFixFinding/v1"] =
          fmt::format("{}:{}", print, ++occurrences[print]);
    }
  }
  const Sarif invocation{{"executionSuccessful", totals_of(report).failed == 0},
                         {"toolExecutionNotifications", std::move(notifications)}};
  const Sarif driver{
      {"name", "onnx-fix"}, {"version", report.tool_version}, {"rules", std::move(rules)}};
  Sarif document{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                 {"version", "2.1.0"}};
  document["runs"].push_back({{"tool", {{"driver", driver}}},
                              {"invocations", Sarif::array({invocation})},
                              {"results", std::move(results)}});
  return document.dump(2, ' ', /*ensure_ascii=*/true) + "\n";
}

}  // namespace onnx_fix::report
