#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "apps/onnx-fix/commands.h"
#include "apps/onnx-fix/console.h"
#include "apps/onnx-fix/rule_catalog.h"
#include "lib/platform/error.h"
#include "passes/rules.h"

namespace onnx_fix::cli {
namespace {

/// Empty for a rule that runs by default.
std::string how_to_enable(std::string_view name) {
  const auto rules = passes::all_rules();
  const auto rule = std::ranges::find(rules, name, &Rule::name);
  if (rule == rules.end() || !rule->opt_in) return "";
  return rule->default_target.empty() ? " (opt-in)"
                                      : fmt::format(" (--target {})", rule->default_target);
}

std::string rule_list(std::string_view glob) {
  std::size_t width = 0;
  for (const report::RuleInfo& rule : rule_catalog()) width = std::max(width, rule.name.size());
  std::string list;
  for (const report::RuleInfo& rule : rule_catalog()) {
    if (!glob_matches(glob, rule.name)) continue;
    list += fmt::format("{:{}}  {:7}  {}{}\n", rule.name, width, rule.severity, rule.summary,
                        how_to_enable(rule.name));
  }
  return list;
}

std::string page_of_rule(const std::string& name) {
  const auto rule = std::ranges::find(rule_catalog(), name, &report::RuleInfo::name);
  if (rule->page.empty()) throw InternalError(fmt::format("docs/rules/{}.md is missing.", name));
  return std::string(rule->page);
}

}  // namespace

ExitCode rule_command(const Options& options) {
  if (options.arguments.size() > 1) throw Error("`onnx-fix rule` takes one name, or none.");
  const std::string name = options.arguments.empty() ? "*" : options.arguments.front();
  require_matching_rule(name);
  print(name.find_first_of("*?") == std::string::npos ? page_of_rule(name) : rule_list(name));
  return ExitCode::success;
}

}  // namespace onnx_fix::cli
