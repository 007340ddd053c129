// docs/rule-index.md is generated from the table of rules. ONNX_FIX_UPDATE=1 rewrites it.

#include <fmt/format.h>

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "lib/compare/verdicts/findings.h"
#include "lib/rewrite/pass_manager.h"
#include "passes/rules.h"
#include "tests/support/files.h"

namespace onnx_fix::testing {
namespace {

using passes::Symptom;

constexpr std::string_view index_introduction = R"(# Rules by symptom

<!-- Generated from the rules.def tables by `ONNX_FIX_UPDATE=1 test_table`. Do not edit. -->

Find what you see, and follow the link to the rule's page. `onnx-fix rule NAME` prints the same page. A rule with several
symptoms is listed under each. A rule marked *opt-in* runs only under a [target](targets.md) that needs it, or with the flag
that its page names.

Each page shows the graph before and after the repair, written as `Op<attribute=value>(inputs)`. Arithmetic such as `a + b`
stands for the ONNX operator, and details that do not matter are left out. A rule that has no repair shows what it `found`,
and what to do `instead`.
)";

struct IndexSection {
  Symptom symptom;
  std::string_view title;
};

constexpr auto index_sections = std::to_array<IndexSection>({
    {Symptom::invalid, "The model does not load, or the checker rejects it"},
    {Symptom::throws, "The model loads, and throws when it runs"},
    {Symptom::other_sizes, "The model works only at some input sizes"},
    {Symptom::wrong_values, "The model runs, and gives wrong values"},
    {Symptom::not_finite, "A value overflows, or NaN and infinity are handled wrongly"},
    {Symptom::wrong_type_or_shape, "A result has the wrong type or shape"},
    {Symptom::runtime_refuses, "One runtime refuses a valid model"},
    {Symptom::runtime_miscomputes, "One runtime computes a valid model wrongly"},
    {Symptom::portability, "The model works, in a form that not every runtime handles"},
    {Symptom::requested, "You asked for a change with a flag"},
});

/// Summaries by rule name.
using IndexRows = std::map<std::string_view, std::string>;

std::string index_table(std::string_view title, const IndexRows& rows) {
  std::string text = fmt::format("\n## {}\n\n| Rule | What it finds |\n|---|---|\n", title);
  for (const auto& [name, summary] : rows) {
    text += fmt::format("| [{0}](rules/{0}.md) | {1} |\n", name, summary);
  }
  return text;
}

std::string rule_index() {
  std::map<Symptom, IndexRows> rows;
  rows[Symptom::invalid][validator_rule] = "Any other breach of the ONNX specification";
  rows[Symptom::requested][unmatched_assumption_rule] = "An --assume matches no node";
  for (const Rule& rule : passes::all_rules()) {
    CAPTURE(rule.name);
    const std::set<Symptom> symptoms = passes::symptoms_of(rule.name);
    CHECK_FALSE(symptoms.empty());
    for (const Symptom symptom : symptoms) {
      rows[symptom][rule.name] =
          fmt::format("{}{}", rule.summary, rule.opt_in ? " *(opt-in)*" : "");
    }
  }
  CHECK(rows.size() == index_sections.size());

  std::string text(index_introduction);
  for (const auto& [symptom, title] : index_sections) text += index_table(title, rows[symptom]);

  IndexRows by_running;
  for (const auto& rule : verify::finding_kinds) by_running[rule.name] = rule.summary;
  return text + index_table("Faults that only running the model shows", by_running) +
         "\nThese findings come from [`--verify`](verify.md) and from a "
         "[comparison with the PyTorch module](export.md).\n";
}

TEST_CASE("the index of rules is up to date") {
  const std::string path = source_path("docs/rule-index.md");
  const std::string index = rule_index();
  if (std::getenv("ONNX_FIX_UPDATE") != nullptr) write_file(path, index);
  const bool is_up_to_date = read_file(path) == index;
  INFO("run test_table with ONNX_FIX_UPDATE=1 to rewrite docs/rule-index.md");
  CHECK(is_up_to_date);
}

}  // namespace
}  // namespace onnx_fix::testing
