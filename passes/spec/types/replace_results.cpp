#include "passes/spec/types/replace_results.h"

#include <cstddef>

namespace onnx_fix::passes {

void replace_results(Rewriter& rw, Node node, Node copy, const Values& results) {
  std::vector<std::size_t> read;
  for (std::size_t position = 0; position < results.size(); ++position) {
    const Value old = node.output(position);
    if (old.is_graph_output() || !old.uses().empty()) read.push_back(position);
  }
  if (read.empty()) read.push_back(0);  // a node that nothing reads goes with its copy
  // The name goes with the last result, and a Cast inside a region does not survive.
  const std::size_t last = read.back();
  read.pop_back();
  for (const std::size_t position : read) rw.replace(node.output(position), results[position]);
  rw.replace_keeping_name(node.output(last), results[last], copy);
}

}  // namespace onnx_fix::passes
