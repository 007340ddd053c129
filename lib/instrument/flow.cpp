#include "lib/instrument/flow.h"

#include <algorithm>

#include "lib/instrument/reach.h"

namespace onnx_fix::verify {
namespace {

void add_reads(Node node, Values& reads) {
  const auto add = [&](const Values& values) {
    for (const Value value : values) {
      if (value && value.graph().is_main()) reads.push_back(value);
    }
  };
  add(node.inputs());
  for (const Graph subgraph : node.subgraphs()) {
    add(subgraph.outputs());
    for (const Node inner : subgraph.nodes()) add_reads(inner, reads);
  }
}

}  // namespace

Values reads_of(Node node) {
  Values reads;
  add_reads(node, reads);
  return reads;
}

Flow::Flow(Graph graph, const std::vector<Datum>& inputs) {
  for (const Datum& input : inputs) varying_.insert(graph.find(input.name).data());
  for (const Node node : graph.nodes()) {
    const Values outputs = node.outputs();
    const auto is_varying = [&](Value value) { return varies(value); };
    if (std::ranges::none_of(reads_of(node), is_varying) && !draws_random_numbers(node) &&
        std::ranges::none_of(outputs, &Value::is_graph_output)) {
      continue;
    }
    steps_.push_back(node);
    for (const Value output : outputs) varying_.insert(output.data());
  }
  varying_.erase(nullptr);
  steps_ = cone_of(graph.outputs());
  for (std::size_t position = 0; position < steps_.size(); ++position) {
    for (const Value read : reads_of(steps_[position])) last_reader_[read.data()] = position;
  }
}

bool Flow::is_needed_from(Value value, std::size_t position) const {
  const auto last = last_reader_.find(value.data());
  return value.is_graph_output() || (last != last_reader_.end() && last->second >= position);
}

Values Flow::inputs_of(std::span<const Node> nodes) const {
  std::unordered_set<const ValueData*> known;
  Values inputs;
  for (const Node node : nodes) {
    for (const Value read : reads_of(node)) {
      if (varies(read) && known.insert(read.data()).second) inputs.push_back(read);
    }
    for (const Value output : node.outputs()) known.insert(output.data());
  }
  return inputs;
}

}  // namespace onnx_fix::verify
