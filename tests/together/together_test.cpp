// Runs every rule case again, with all the default rules, under each built-in target.

#include <fmt/format.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <regex>
#include <set>

#include "apps/onnx-fix/command_line.h"
#include "apps/onnx-fix/process_model.h"
#include "passes/targets/profiles.h"
#include "tests/support/case_runner.h"
#include "tests/support/runtime.h"
#include "tests/support/text.h"

namespace onnx_fix::testing {
namespace {

using Flags = std::vector<std::string>;

/// The value of a flag that takes one; empty if it is not there.
std::string value_of(const Flags& flags, std::string_view flag) {
  const auto found = std::ranges::find(flags, flag);
  return found == flags.end() ? "" : *std::next(found);
}

Flags with_value(Flags flags, const std::string& flag, const std::string& value) {
  if (const auto found = std::ranges::find(flags, flag); found != flags.end())
    flags.erase(found, found + 2);
  flags.insert(flags.end(), {flag, value});
  return flags;
}

/// The flags of a hint's first clause, added to those of the run that gave it.
Flags following(const std::string& hint, Flags flags) {
  static const std::regex flag(
      R"(--(target|opset|assume|ignore|dim|shape) '?([^' ,;)]+)|--unsafe-fixes)");
  const std::string clause = hint.substr(0, hint.find(';'));
  for (std::sregex_iterator match(clause.begin(), clause.end(), flag), end; match != end; ++match) {
    const std::string name = "--" + match->str(1);
    if (name == "--target" || name == "--opset") {
      flags = with_value(flags, name, match->str(2));
    } else {
      flags.push_back((*match)[1].matched ? name + "=" + match->str(2) : "--unsafe-fixes");
    }
  }
  return flags;
}

/// As `repair`, but in this process: thousands of starts of the binary would take minutes.
Repair repair_here(const std::string& input, const std::string& output, const Flags& flags) {
  std::vector<const char*> arguments{"onnx-fix", input.c_str(), "-o", output.c_str(), "--isolated"};
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());
  const auto options =
      cli::parse_command_line(static_cast<int>(arguments.size()), arguments.data()).value();
  const auto file = cli::process_model(cli::plan_jobs(options).at(0), options);
  INFO(file.error);
  REQUIRE(file.error.empty());

  const report::Report report{.fail_on = options.fail_on};
  Repair done;
  for (const Finding& finding : file.findings) {
    if (report.fails_on(finding)) done.exit = 1;
    done.text += fmt::format("{} [{}] {}: {}\n", finding.fixed ? "fixed" : "left", finding.rule,
                             finding.node, finding.message);
    done.findings.push_back({finding.rule, finding.fixed, finding.changes_results, finding.node,
                             finding.message, finding.hint});
  }
  return done;
}

class Trial {
 public:
  explicit Trial(const RuleCase& rule_case)
      : case_(rule_case), original_(write_case(rule_case, folder_)) {}

  void run_under(std::string_view target) {
    Flags flags = case_.flags;
    for (std::string& flag : flags) {
      if (flag.starts_with("--select=")) flag.replace(0, 2, "--extend-");
    }
    const std::string own = value_of(flags, "--target");
    const bool is_own = cut(own, ":").first == target;
    if (!is_own) flags = with_value(flags, "--target", std::string(target));

    // The numbers are taken in ONNX Runtime, which may need a repair that only its own target
    // makes.
    const bool runs_anywhere = own.empty() || case_.original == RuleCase::Original::agrees;
    const bool has_numbers = case_.holds_together && (is_own || runs_anywhere);
    const Repair first = repair_twice(flags, has_numbers);
    if (!is_own && target != "onnx") return;

    for (const ReportedFinding& finding : first.findings) {
      const Flags hinted = finding.fixed ? flags : following(finding.hint, flags);
      if (hinted == flags || !followed_.insert(hinted).second) continue;
      INFO("following the hint: " << finding.hint);
      const bool keeps_numbers =
          !finding.changes_results && finding.hint.find("--unsafe-fixes") == std::string::npos;
      const Repair after = repair_twice(hinted, has_numbers && keeps_numbers);
      CAPTURE(after.text);
      CHECK(std::ranges::count(after.findings, finding) == 0);
    }
  }

 private:
  Repair repair_twice(const Flags& flags, bool has_numbers) {
    CAPTURE(flags);
    Repair first = repair_here(original_, folder_ / "fixed.onnx", flags);
    CAPTURE(first.text);
    const std::string repaired = read_file(folder_ / "fixed.onnx");
    const bool changed = repaired != case_.model;
    CHECK(changed == std::ranges::any_of(first.findings, &ReportedFinding::fixed));
    if (changed) {
      const Repair second = repair_here(folder_ / "fixed.onnx", folder_ / "again.onnx", flags);
      CAPTURE(second.text);
      CHECK(std::ranges::none_of(second.findings, &ReportedFinding::fixed));
      CHECK(second.exit <= first.exit);
    }
    if (has_numbers && first.exit == 0 && judged_.insert(repaired).second) check_numbers();
    return first;
  }

  void check_numbers() const {
    for (const auto& [feeds, outputs] : case_.runs) {
      const auto failure =
          run_failure(folder_ / "fixed.onnx", feeds,
                      outputs.empty() ? run_model(original_, feeds) : outputs, case_.tolerance);
      CAPTURE(failure);
      CHECK(failure.empty());
    }
  }

  const RuleCase& case_;
  TempDir folder_;
  std::string original_;
  std::set<std::string> judged_;
  std::set<Flags> followed_;
};

void check_together(const RuleCase& rule_case) {
  if (rule_case.expect == RuleCase::Expect::rejected) return;
  Trial trial(rule_case);
  for (const auto target : passes::built_in_targets()) trial.run_under(target);
}

[[maybe_unused]] const bool cases_registered = register_cases(check_together);

}  // namespace
}  // namespace onnx_fix::testing
