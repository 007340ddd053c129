#include "lib/graph/subgraph_output.h"

#include <algorithm>

#include "lib/graph/internal.h"

namespace onnx_fix::edit {

void set_subgraph_output(Graph subgraph, std::size_t position, Value value) {
  auto& graph = *subgraph.data();
  auto& readers = graph.outputs.at(position)->output_of;
  readers.erase(std::ranges::find(readers, &graph));
  auto& data = *value.data();
  data.declared = graph.proto->mutable_output(static_cast<int>(position));
  data.declared->set_name(data.name);
  data.output_of.push_back(&graph);
  graph.outputs[position] = &data;
}

}  // namespace onnx_fix::edit
