#include "passes/types/replace_results.h"

#include <cstddef>

#include "lib/graph/exchange_names.h"

namespace onnx_fix::passes {

void replace_results(Rewriter& rw, Node node, Node copy, const Values& results) {
  Value last;
  for (std::size_t position = 0; position < results.size(); ++position) {
    const Value old = node.output(position);
    if (!old.is_graph_output() && old.uses().empty()) continue;
    rw.replace(old, results[position]);
    last = old;
  }
  if (!last) {  // a node that nothing reads goes with its copy
    rw.replace(node.output(), results.front());
    return;
  }
  // The name went to the producer of the last result, and a Cast inside a region does not survive.
  rw.defer([node, copy, last] {
    if (last.producer().name() == node.name()) edit::exchange_names(last.producer(), copy);
  });
}

}  // namespace onnx_fix::passes
