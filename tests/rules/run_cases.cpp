// Runs every file under tests/rules as a test of its own, named <rule-name>/<what-it-shows>.

#include <fmt/format.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/interfaces/catch_interfaces_test_invoker.hpp>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "tests/support/model_listing.h"
#include "tests/support/process.h"
#include "tests/support/rule_case.h"
#include "tests/support/runtime.h"
#include "tests/support/text.h"

namespace onnx_fix::testing {
namespace {

using Expect = RuleCase::Expect;
using Original = RuleCase::Original;

struct Repair {
  int exit = 0;
  /// As the case's `findings` section has them.
  std::string findings;
  bool fixed_anything = false;
  bool rule_fixed = false;
  bool rule_reported = false;
};

std::string text_field(const nlohmann::json& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

std::string finding_text(const nlohmann::json& finding) {
  auto text =
      fmt::format("{} [{}, {}]", finding.at("fixed") ? "fixed" : text_field(finding, "severity"),
                  text_field(finding, "rule"), text_field(finding, "evidence"));
  for (const char* key : {"scope", "op", "node"}) {
    if (const auto part = text_field(finding, key); !part.empty()) text += " " + part;
  }
  text += fmt::format(": {}\n", text_field(finding, "message"));
  if (const auto hint = text_field(finding, "hint"); !hint.empty())
    text += fmt::format("  hint: {}\n", hint);
  if (const auto source = finding.value("source", nlohmann::json()); source.is_object()) {
    text += fmt::format("  at {}:{}\n", text_field(source, "file"), source.at("line").get<int>());
  }
  return text;
}

Repair repair(const RuleCase& rule_case, const TempDir& folder, const std::string& input,
              const std::string& output) {
  std::vector<std::string> arguments{input, "-o", output, "--isolated", "--output-format=json"};
  arguments.insert(arguments.end(), rule_case.flags.begin(), rule_case.flags.end());
  const auto result = run_onnx_fix(arguments, {.folder = folder.path()});
  INFO(result.out << result.err);
  REQUIRE(result.exit <= 2);
  REQUIRE((result.exit == 2) == (rule_case.expect == Expect::rejected));

  Repair done{.exit = result.exit};
  const auto file = nlohmann::json::parse(result.out).at("files").at(0);
  for (const auto& finding : file.at("findings")) {
    const bool fixed = finding.at("fixed");
    done.findings += finding_text(finding);
    done.fixed_anything |= fixed;
    if (text_field(finding, "rule") == rule_case.rule)
      (fixed ? done.rule_fixed : done.rule_reported) = true;
  }
  if (result.exit == 2) done.findings += text_field(file, "error") + '\n';
  if (result.exit != 0) done.findings += fmt::format("exit {}", result.exit);
  done.findings = std::string(trim(done.findings));
  return done;
}

void check_outcome(Expect expect, const Repair& done, bool changed) {
  CHECK(changed == done.fixed_anything);
  if (expect == Expect::fixed) CHECK(done.rule_fixed);
  if (expect == Expect::reported) CHECK(done.rule_reported);
  if (expect == Expect::untouched) {
    CHECK_FALSE(done.rule_reported);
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
  const auto original = folder.write("model.onnx", rule_case.model);
  if (!rule_case.data.empty()) folder.write("data.bin", rule_case.data);
  const auto first = repair(rule_case, folder, "model.onnx", "fixed.onnx");
  CAPTURE(first.findings);
  if (rule_case.expect == Expect::rejected) {
    CHECK(list_files(folder.path()) == std::vector<std::string>{"model.onnx"});
    check_expectations(rule_case, first.findings, "");
    return;
  }

  const auto repaired = read_file(folder / "fixed.onnx");
  const bool changed = repaired != rule_case.model;
  check_outcome(rule_case.expect, first, changed);
  check_expectations(rule_case, first.findings,
                     std::string(trim(diff_models(rule_case.model, repaired))));
  if (changed) {
    const auto second = repair(rule_case, folder, "fixed.onnx", "again.onnx");
    CAPTURE(second.findings);
    const bool second_run_changed = read_file(folder / "again.onnx") != repaired;
    CHECK_FALSE(second_run_changed);
    CHECK(second.exit == first.exit);
  }
  check_numbers(rule_case, original, folder / "fixed.onnx");
}

class CaseInvoker final : public Catch::ITestInvoker {
 public:
  explicit CaseInvoker(std::string name) : name_(std::move(name)) {}
  void invoke() const override { check_case(load_rule_case(name_)); }

 private:
  std::string name_;
};

[[maybe_unused]] const bool cases_registered = [] {
  for (const auto& name : rule_case_names()) {
    const Catch::AutoReg test(Catch::Detail::make_unique<CaseInvoker>(name),
                              CATCH_INTERNAL_LINEINFO, {}, {name});
  }
  return true;
}();

}  // namespace
}  // namespace onnx_fix::testing
