#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <map>
#include <set>

#include "lib/rewrite/pass_manager.h"
#include "lib/verify/findings.h"
#include "passes/rules.h"
#include "tests/support/files.h"
#include "tests/support/rule_case.h"
#include "tests/support/text.h"

namespace onnx_fix::testing {
namespace {

using Expect = RuleCase::Expect;

std::set<std::string> table_names() {
  std::set<std::string> names;
  for (const auto& rule : passes::all_rules()) names.emplace(rule.name);
  return names;
}

TEST_CASE("every rule has its page") {
  for (const auto& name : table_names()) {
    CAPTURE(name);
    const auto path = source_path("docs/rules/" + name + ".md");
    const auto page = lines(file_exists(path) ? read_file(path) : "");
    for (const std::string& heading :
         std::vector<std::string>{"# " + name, "## What goes wrong", "## Who produces it",
                                  "## The repair", "## Left alone"}) {
      CAPTURE(heading);
      CHECK(std::ranges::count(page, heading) == 1);
    }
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
  auto names = table_names();
  names.emplace(validator_rule);
  names.emplace(unmatched_assumption_rule);
  for (const auto& kind : verify::finding_kinds) names.emplace(kind.name);
  for (const auto& name : rule_case_names()) {
    CAPTURE(name);
    CHECK(names.contains(std::string(cut(name, "/").first)));
  }
  for (const auto& page : list_files(source_path("docs/rules"))) {
    CAPTURE(page);
    CHECK((page == "README.md" || names.contains(std::string(cut(page, ".").first))));
  }
}

}  // namespace
}  // namespace onnx_fix::testing
