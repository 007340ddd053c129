#include "passes/rules.h"

#include <algorithm>
#include <vector>

#include "passes/lowerings/lowerings.h"
#include "passes/targets/profiles.h"

namespace onnx_fix::passes {

#define RULE(phase, id, ...) \
  namespace id {             \
  Rule rule();               \
  }
#include "passes/rules.def"
#undef RULE

std::span<const Rule> all_rules() {
  static const auto rules = [] {
    std::vector<Rule> listed;
#define RULE(in_phase, id, ...) listed.emplace_back(id::rule()).phase = Phase::in_phase;
#include "passes/rules.def"
#undef RULE
    std::ranges::stable_sort(listed, {}, &Rule::phase);
    return listed;
  }();
  return rules;
}

std::set<Symptom> symptoms_of(std::string_view rule_name) {
  using enum Symptom;
  struct Line {
    Rule (*rule)();
    std::vector<Symptom> symptoms;
  };
  static const std::vector<Line> table{
#define RULE(phase, id, ...) {id::rule, {__VA_ARGS__}},
#include "passes/rules.def"
#undef RULE
  };
  std::set<Symptom> found;
  for (const Line& line : table) {
    if (line.rule().name == rule_name) found.insert(line.symptoms.begin(), line.symptoms.end());
  }
  return found;
}

Pipeline pipeline() { return {all_rules(), lowerings::all(), built_in_profile}; }

}  // namespace onnx_fix::passes
