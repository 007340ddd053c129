#include "passes/rules.h"

#include <vector>

namespace onnx_fix::passes {

#define RULE(id) \
  namespace id { \
  Rule rule();   \
  }
#include "passes/rules.def"
#undef RULE

std::span<const Rule> all_rules() {
  static const std::vector<Rule> rules{
#define RULE(id) id::rule(),
#include "passes/rules.def"
#undef RULE
  };
  return rules;
}

}  // namespace onnx_fix::passes
