#include "tests/support/rule_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <stdexcept>

#include "tests/support/files.h"
#include "tests/support/model_listing.h"
#include "tests/support/model_text.h"
#include "tests/support/processor.h"
#include "tests/support/text.h"

namespace onnx_fix::testing {
namespace {

constexpr std::string_view case_extension = ".case";

struct Section {
  /// Empty for the header.
  std::string name;
  std::string text;
};

std::vector<Section> read_sections(const std::string& path) {
  std::vector<Section> sections(1);
  for (const auto& line : lines(read_file(path))) {
    if (line.starts_with("--- ")) {
      sections.push_back({.name = std::string(cut(line, " ").second)});
    } else {
      sections.back().text += line + '\n';
    }
  }
  return sections;
}

/// The lines that are neither empty nor comments.
std::vector<std::string> statements(std::string_view text) {
  auto all = split(text, "\n");
  std::erase_if(all, [](const std::string& line) { return line.starts_with('#'); });
  return all;
}

template <typename Enum>
Enum parse_choice(std::string_view word, std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, word);
  if (found == choices.end()) throw std::runtime_error(fmt::format("unknown value '{}'", word));
  return static_cast<Enum>(found - choices.begin());
}

RuleCase::Run parse_run(std::string_view text) {
  RuleCase::Run run;
  std::string statement;
  std::uint32_t seed = 0;
  for (const auto& line : statements(text)) {
    statement += line + ' ';
    if (std::ranges::count(statement, '{') > std::ranges::count(statement, '}')) continue;
    const bool is_output = statement.starts_with("->");
    auto [name, array] = cut(std::string_view(statement).substr(is_output ? 2 : 0), "=");
    if (name.starts_with('"')) name = name.substr(1, name.size() - 2);
    (is_output ? run.outputs : run.feeds)[std::string(name)] = parse_array(array, ++seed);
    statement.clear();
  }
  if (!statement.empty()) throw std::runtime_error("no closing brace in " + statement);
  return run;
}

void load_fixture(std::string_view name, RuleCase& rule_case) {
  const auto folder = source_path(fmt::format("tests/fixtures/{}/", name));
  rule_case.model = read_file(folder + "model.onnx");
  auto& run = rule_case.runs.emplace_back();
  for (const auto& file : list_files(folder + "test_data_set_0")) {
    auto& arrays = file.starts_with("input") ? run.feeds : run.outputs;
    arrays.insert(parse_tensor_file(read_file(fmt::format("{}test_data_set_0/{}", folder, file))));
  }
}

void parse_header(std::string_view text, RuleCase& rule_case) {
  using Expect = RuleCase::Expect;
  using Original = RuleCase::Original;
  std::optional<Expect> expect;
  std::optional<Original> original;
  std::string select = rule_case.rule;
  for (const auto& line : statements(text)) {
    const auto [key, value] = cut(line, ":");
    if (key == "expect") {
      expect = parse_choice<Expect>(value, {"fixed", "untouched", "reported", "rejected"});
    } else if (key == "original" || key == "original-on-arm") {
      const auto choice = parse_choice<Original>(value, {"fails", "agrees", "unreliable"});
      if (key == "original" || is_arm) original = choice;
    } else if (key == "flags") {
      rule_case.flags = split(value, " ");
    } else if (key == "select") {
      select = value;
    } else if (key == "tolerance") {
      rule_case.tolerance = std::stod(std::string(value));
    } else if (key == "profile") {
      rule_case.profile += std::string(value) + '\n';
    } else if (key == "alone") {
      rule_case.holds_together = false;
    } else if (key == "data") {
      rule_case.data += parse_array(value).bytes;
    } else if (key == "fixture") {
      load_fixture(value, rule_case);
    } else {
      throw std::runtime_error(fmt::format("unknown key '{}'", key));
    }
  }
  if (!expect) throw std::runtime_error("the header has no 'expect'");
  rule_case.expect = *expect;
  rule_case.original =
      original.value_or(expect == Expect::fixed ? Original::fails : Original::agrees);
  if (!rule_case.profile.empty())
    rule_case.flags.insert(rule_case.flags.end(), {"--target", "chip.toml"});
  if (select == "default") return;
  std::ranges::replace(select, ',', ' ');
  for (const auto& glob : split(select, " ")) rule_case.flags.push_back("--select=" + glob);
}

}  // namespace

std::vector<std::string> rule_case_names() {
  std::vector<std::string> names;
  for (const auto& file : list_files(source_path("tests/rules"))) {
    if (file.ends_with(case_extension))
      names.push_back(file.substr(0, file.size() - case_extension.size()));
  }
  return names;
}

RuleCase load_rule_case(const std::string& name) {
  RuleCase rule_case{.path = source_path(fmt::format("tests/rules/{}{}", name, case_extension)),
                     .rule = std::string(cut(name, "/").first)};
  for (const auto& section : read_sections(rule_case.path)) {
    if (section.name.empty()) {
      parse_header(section.text, rule_case);
    } else if (section.name == "model") {
      rule_case.model = model_bytes(section.text);
    } else if (section.name == "run") {
      rule_case.runs.push_back(parse_run(section.text));
    } else if (section.name == "findings") {
      rule_case.findings = trim(section.text);
    } else if (section.name == "diff") {
      rule_case.diff = trim(section.text);
    } else {
      throw std::runtime_error(fmt::format("unknown section '{}'", section.name));
    }
  }
  return rule_case;
}

void save_expectations(const RuleCase& rule_case) {
  auto sections = read_sections(rule_case.path);
  std::erase_if(sections,
                [](const Section& old) { return old.name == "findings" || old.name == "diff"; });
  if (!rule_case.findings.empty()) sections.push_back({"findings", rule_case.findings});
  if (!rule_case.diff.empty()) sections.push_back({"diff", rule_case.diff});
  std::string text;
  for (const auto& section : sections) {
    if (!section.name.empty()) text += fmt::format("\n--- {}\n", section.name);
    text += fmt::format("{}\n", trim(section.text));
  }
  write_file(rule_case.path, text);
}

}  // namespace onnx_fix::testing
