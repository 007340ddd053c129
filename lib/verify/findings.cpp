#include "lib/verify/findings.h"

#include <utility>

namespace onnx_fix::verify {

Finding finding_at(const report::RuleInfo& kind, Node node, std::string message, std::string hint) {
  Finding finding{.rule = std::string(kind.name),
                  .severity = kind.severity,
                  .message = std::move(message),
                  .hint = std::move(hint),
                  .evidence = Evidence::runtime};
  if (!node) return finding;
  finding.scope = node.graph().scope();
  finding.op = node.op();
  finding.node = display_name(node);
  locate_in_python(finding, node);
  return finding;
}

}  // namespace onnx_fix::verify
