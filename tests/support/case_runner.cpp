#include "tests/support/case_runner.h"

#include <fmt/format.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/interfaces/catch_interfaces_test_invoker.hpp>
#include <nlohmann/json.hpp>

#include "tests/support/process.h"
#include "tests/support/text.h"

namespace onnx_fix::testing {
namespace {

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

class CaseInvoker final : public Catch::ITestInvoker {
 public:
  CaseInvoker(std::string name, void (*check)(const RuleCase&))
      : name_(std::move(name)), check_(check) {}
  void invoke() const override { check_(load_rule_case(name_)); }

 private:
  std::string name_;
  void (*check_)(const RuleCase&);
};

}  // namespace

std::string write_case(const RuleCase& rule_case, const TempDir& folder) {
  if (!rule_case.data.empty()) folder.write("data.bin", rule_case.data);
  if (!rule_case.profile.empty()) folder.write("chip.toml", rule_case.profile);
  return folder.write("model.onnx", rule_case.model);
}

Repair repair(const TempDir& folder, const std::string& input, const std::string& output,
              const std::vector<std::string>& flags) {
  std::vector<std::string> arguments{input, "-o", output, "--isolated", "--output-format=json"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  const auto result = run_onnx_fix(arguments, {.folder = folder.path()});
  INFO(result.out << result.err);
  CAPTURE(result.exit);
  REQUIRE((result.exit <= 2 && !result.out.empty()));

  Repair done{.exit = result.exit};
  const auto file = nlohmann::json::parse(result.out).at("files").at(0);
  for (const auto& finding : file.at("findings")) {
    done.text += finding_text(finding);
    done.findings.push_back({text_field(finding, "rule"), finding.at("fixed"),
                             finding.at("changes_results"), text_field(finding, "node"),
                             text_field(finding, "message"), text_field(finding, "hint")});
  }
  if (result.exit == 2) done.text += text_field(file, "error") + '\n';
  if (result.exit != 0) done.text += fmt::format("exit {}", result.exit);
  done.text = std::string(trim(done.text));
  return done;
}

bool register_cases(void (*check)(const RuleCase&)) {
  for (const auto& name : rule_case_names()) {
    const Catch::AutoReg test(Catch::Detail::make_unique<CaseInvoker>(name, check),
                              CATCH_INTERNAL_LINEINFO, {}, {name});
  }
  return true;
}

}  // namespace onnx_fix::testing
