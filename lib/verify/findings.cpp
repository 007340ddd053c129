#include "lib/verify/findings.h"

#include <utility>

#include "lib/provenance/source_line.h"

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
  finding.source = source_line(node);
  return finding;
}

}  // namespace onnx_fix::verify
