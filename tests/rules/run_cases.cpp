// Runs every file under tests/rules as a test of its own, named <rule-name>/<what-it-shows>.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>

#include "tests/support/case_runner.h"
#include "tests/support/model_listing.h"
#include "tests/support/rule_case.h"
#include "tests/support/runtime.h"
#include "tests/support/text.h"

namespace onnx_fix::testing {
namespace {

using Expect = RuleCase::Expect;
using Original = RuleCase::Original;

void check_outcome(const RuleCase& rule_case, const Repair& done, bool changed) {
  const auto has_finding = [&](bool fixed) {
    return std::ranges::any_of(done.findings, [&](const ReportedFinding& finding) {
      return finding.rule == rule_case.rule && finding.fixed == fixed;
    });
  };
  CHECK(changed == std::ranges::any_of(done.findings, &ReportedFinding::fixed));
  if (rule_case.expect == Expect::fixed) CHECK(has_finding(true));
  if (rule_case.expect == Expect::reported) CHECK(has_finding(false));
  if (rule_case.expect == Expect::untouched) {
    CHECK_FALSE(has_finding(false));
    CHECK_FALSE(changed);
  }
}

void check_expectations(RuleCase rule_case, const std::string& findings, const std::string& diff) {
  if (findings == rule_case.findings && diff == rule_case.diff) return;
  if (std::getenv("ONNX_FIX_UPDATE") != nullptr) {
    rule_case.findings = findings;
    rule_case.diff = diff;
    save_expectations(rule_case);
    return;
  }
  INFO("if the change is meant, run again with ONNX_FIX_UPDATE=1");
  CHECK(findings == rule_case.findings);
  CHECK(diff == rule_case.diff);
}

void check_numbers(const RuleCase& rule_case, const std::string& original,
                   const std::string& repaired) {
  bool original_failed = false;
  for (const auto& [feeds, outputs] : rule_case.runs) {
    const bool from_original = outputs.empty() && rule_case.original == Original::agrees;
    const auto want = from_original ? run_model(original, feeds) : outputs;
    const auto repaired_failure = run_failure(repaired, feeds, want, rule_case.tolerance);
    CAPTURE(repaired_failure);
    CHECK(repaired_failure.empty());
    if (from_original || rule_case.original == Original::unreliable || original_failed) continue;
    const auto original_failure = run_failure(original, feeds, want, rule_case.tolerance);
    CAPTURE(original_failure);
    if (rule_case.original == Original::agrees) CHECK(original_failure.empty());
    original_failed = !original_failure.empty();
  }
  if (rule_case.original == Original::fails && !rule_case.runs.empty()) CHECK(original_failed);
}

void check_case(const RuleCase& rule_case) {
  const TempDir folder;
  const auto original = write_case(rule_case, folder);
  const auto first = repair(folder, "model.onnx", "fixed.onnx", rule_case.flags);
  REQUIRE((first.exit == 2) == (rule_case.expect == Expect::rejected));
  CAPTURE(first.text);
  if (rule_case.expect == Expect::rejected) {
    CHECK(list_files(folder.path()) == std::vector<std::string>{"model.onnx"});
    check_expectations(rule_case, first.text, "");
    return;
  }

  const auto repaired = read_file(folder / "fixed.onnx");
  const bool changed = repaired != rule_case.model;
  check_outcome(rule_case, first, changed);
  check_expectations(rule_case, first.text,
                     std::string(trim(diff_models(rule_case.model, repaired))));
  if (changed) {
    const auto second = repair(folder, "fixed.onnx", "again.onnx", rule_case.flags);
    CAPTURE(second.text);
    const bool second_run_changed = read_file(folder / "again.onnx") != repaired;
    CHECK_FALSE(second_run_changed);
    CHECK(second.exit == first.exit);
  }
  check_numbers(rule_case, original, folder / "fixed.onnx");
}

[[maybe_unused]] const bool cases_registered = register_cases(check_case);

}  // namespace
}  // namespace onnx_fix::testing
