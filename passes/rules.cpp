#include "passes/rules.h"

#include <algorithm>

#include <vector>
#include "passes/lowerings/lowerings.h"
#include "passes/targets/profiles.h"

namespace onnx_fix::passes {

#define RULE(phase, id) \
  namespace id {        \
  Rule rule();          \
  }
#include "passes/rules.def"
#undef RULE

std::span<const Rule> all_rules() {
  static const auto rules = [] {
    std::vector<Rule> listed;
#define RULE(in_phase, id) listed.emplace_back(id::rule()).phase = Phase::in_phase;
#include "passes/rules.def"
#undef RULE
    std::ranges::stable_sort(listed, {}, &Rule::phase);
    return listed;
  }();
  return rules;
}

Pipeline pipeline() { return {all_rules(), lowerings::all(), built_in_profile}; }

}  // namespace onnx_fix::passes
