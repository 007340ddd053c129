#include "apps/onnx-fix/rule_catalog.h"

#include <fmt/format.h>

#include <algorithm>

#include "lib/compare/verdicts/findings.h"
#include "lib/platform/embedded_file.h"
#include "lib/platform/error.h"
#include "lib/platform/suggest.h"
#include "lib/rewrite/pass_manager.h"
#include "passes/rules.h"

namespace onnx_fix {
/// The files of docs/rules.
const EmbeddedFile* rule_pages();
}  // namespace onnx_fix

namespace onnx_fix::cli {
namespace {

std::string_view rule_page(std::string_view name) {
  for (const EmbeddedFile* page = rule_pages(); page->name != nullptr; ++page) {
    if (page->name == name) return page->text;
  }
  return {};
}

}  // namespace

std::span<const report::RuleInfo> rule_catalog() {
  static const auto catalog = [] {
    std::vector<report::RuleInfo> rules{
        {.name = validator_rule, .summary = "The model breaks the ONNX specification"},
        {.name = unmatched_assumption_rule,
         .summary = "An --assume matches no node",
         .severity = Severity::warning},
    };
    rules.insert(rules.end(), verify::finding_kinds.begin(), verify::finding_kinds.end());
    for (const Rule& rule : passes::all_rules()) {
      rules.push_back({.name = rule.name,
                       .summary = rule.summary,
                       .plural = rule.plural,
                       .severity = rule.severity});
    }
    for (report::RuleInfo& rule : rules) rule.page = rule_page(rule.name);
    // A rule that runs in two phases has two lines in the table.
    std::ranges::stable_sort(rules, {}, &report::RuleInfo::name);
    rules.erase(std::ranges::unique(rules, {}, &report::RuleInfo::name).begin(), rules.end());
    return rules;
  }();
  return catalog;
}

std::vector<std::string_view> rule_names() {
  std::vector<std::string_view> names;
  for (const report::RuleInfo& rule : rule_catalog()) names.push_back(rule.name);
  return names;
}

void require_matching_rule(std::string_view glob) {
  const std::vector<std::string_view> names = rule_names();
  const auto matches = [&](std::string_view pattern) {
    return std::ranges::count_if(names, [&](auto name) { return glob_matches(pattern, name); });
  };
  if (matches(glob) > 0) return;
  // Other linters select by prefix.
  const std::string family = fmt::format("{}-*", glob);
  const std::string hint = matches(family) > 0 ? fmt::format(" Did you mean \"{}\"?", family)
                                               : did_you_mean(glob, names);
  throw Error(fmt::format("no rule matches \"{}\".{} `onnx-fix rule` lists them.", glob, hint));
}

}  // namespace onnx_fix::cli
