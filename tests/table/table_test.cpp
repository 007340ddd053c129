#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "lib/compare/verdicts/findings.h"
#include "lib/rewrite/pass_manager.h"
#include "passes/rules.h"
#include "tests/support/files.h"
#include "tests/support/rule_case.h"
#include "tests/support/text.h"

namespace onnx_fix::testing {
namespace {

using Expect = RuleCase::Expect;

constexpr auto page_headings =
    std::to_array<std::string_view>({"## What goes wrong", "## Who produces it",
                                     "## Before and after", "## The repair", "## Left alone"});

std::set<std::string> table_names() {
  std::set<std::string> names;
  for (const auto& rule : passes::all_rules()) names.emplace(rule.name);
  return names;
}

/// The table's rules, and those that the validator, --assume and a run of the model report.
std::set<std::string> all_rule_names() {
  auto names = table_names();
  names.emplace(validator_rule);
  names.emplace(unmatched_assumption_rule);
  for (const auto& rule : verify::finding_kinds) names.emplace(rule.name);
  return names;
}

TEST_CASE("every rule has its page") {
  for (const auto& name : all_rule_names()) {
    CAPTURE(name);
    const auto path = source_path("docs/rules/" + name + ".md");
    const std::string text = file_exists(path) ? read_file(path) : "";
    auto headings = lines(text);
    std::erase_if(headings, [](const auto& line) { return !line.starts_with("## "); });
    CHECK(text.starts_with("# " + name + "\n"));
    CHECK(std::ranges::equal(headings, page_headings));
    const bool shows_the_graph = text.find("## Before and after\n\n```") != std::string::npos;
    CHECK(shows_the_graph);
  }
}

TEST_CASE("every rule has a near miss, and a repair that is run or else a refusal") {
  std::map<std::string, std::vector<RuleCase>> cases;
  for (const auto& name : rule_case_names()) {
    CAPTURE(name);
    auto rule_case = load_rule_case(name);
    cases[rule_case.rule].push_back(std::move(rule_case));
  }
  for (const auto& name : table_names()) {
    CAPTURE(name);
    std::set<Expect> kinds;
    bool a_repair_is_run = false;
    for (const auto& rule_case : cases[name]) {
      kinds.insert(rule_case.expect);
      a_repair_is_run |= rule_case.expect == Expect::fixed && !rule_case.runs.empty();
    }
    CHECK(kinds.contains(Expect::untouched));
    if (kinds.contains(Expect::fixed)) {
      CHECK(a_repair_is_run);
    } else {
      CHECK(kinds.contains(Expect::reported));
    }
  }
}

TEST_CASE("no page or case outlives its rule") {
  const auto names = all_rule_names();
  for (const auto& name : rule_case_names()) {
    CAPTURE(name);
    CHECK(names.contains(std::string(cut(name, "/").first)));
  }
  for (const auto& page : list_files(source_path("docs/rules"))) {
    CAPTURE(page);
    CHECK(names.contains(std::string(cut(page, ".").first)));
  }
}

}  // namespace
}  // namespace onnx_fix::testing
