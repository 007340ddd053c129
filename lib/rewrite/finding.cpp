#include "lib/rewrite/finding.h"
#include "lib/graph/graph.h"
#include "lib/provenance/module_path.h"

#include <array>

namespace onnx_fix {

std::string_view format_as(Severity severity) {
  constexpr std::array names{"error", "warning", "note"};
  return names.at(static_cast<std::size_t>(severity));
}

std::string_view format_as(Evidence evidence) {
  constexpr std::array names{"specification", "recorded-call", "aten-node", "exporter-name",
                             "graph-form",    "assumption",    "runtime",   "guess"};
  return names.at(static_cast<std::size_t>(evidence));
}

void locate_in_python(Finding& finding, Node node) {
  finding.source = source_line(node);
  finding.innermost_source = innermost_source_line(node);
  finding.module_path = module_path(node);
}

}  // namespace onnx_fix
