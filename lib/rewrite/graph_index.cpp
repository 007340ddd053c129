#include "lib/rewrite/graph_index.h"

#include <set>

namespace onnx_fix {

GraphIndex::GraphIndex(const Model& model) : graphs_(model.graphs()) {
  for (std::size_t position = 1; position < graphs_.size(); ++position) {
    for (const Node node : graphs_[position].nodes()) {
      auto& holders = positions_[node.op()];
      if (holders.empty() || holders.back() != position) holders.push_back(position);
    }
  }
}

std::vector<Graph> GraphIndex::holding(const std::vector<std::string_view>& ops) const {
  if (ops.empty()) return graphs_;
  std::set<std::size_t> positions{0};
  for (const std::string_view op : ops) {
    if (const auto found = positions_.find(op); found != positions_.end())
      positions.insert(found->second.begin(), found->second.end());
  }
  std::vector<Graph> graphs;
  for (const std::size_t position : positions) graphs.push_back(graphs_[position]);
  return graphs;
}

}  // namespace onnx_fix
