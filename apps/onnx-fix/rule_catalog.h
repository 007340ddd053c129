#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "lib/report/report.h"

namespace onnx_fix::cli {

/// Every name that a finding can have, with its page from docs/rules, sorted by name.
std::span<const report::RuleInfo> rule_catalog();
std::vector<std::string_view> rule_names();
/// Throws Error, with a suggestion, if the glob matches none of them.
void require_matching_rule(std::string_view glob);

}  // namespace onnx_fix::cli
