#include "lib/graph/model.h"

#include <algorithm>

#include "lib/graph/detail/data.h"
#include "lib/graph/edit.h"
#include "lib/tensor/proto.h"

namespace onnx_fix {
Model::Model(onnx::ModelProto& proto, const TensorStore* store)
    : data_(std::make_unique<ModelData>()) {
  data_->handle = this;
  data_->proto = &proto;
  data_->store = store;
  index_model(*data_);
}

Model::~Model() = default;

Graph Model::main_graph() const { return Graph(data_->main); }
std::int64_t Model::ir_version() const { return data_->proto->ir_version(); }
std::string_view Model::producer_name() const { return data_->proto->producer_name(); }
std::string_view Model::producer_version() const { return data_->proto->producer_version(); }
std::string_view Model::metadata(std::string_view key) const {
  for (const auto& entry : data_->proto->metadata_props()) {
    if (entry.key() == key) return entry.value();
  }
  return {};
}
bool Model::may_hold(std::string_view op) const {
  return data_->op_names.contains(std::string(op));
}

std::vector<Graph> Model::graphs() const {
  // A graph is created after the one that holds it, so only the roots need grouping.
  std::unordered_map<const GraphData*, std::vector<Graph>> by_root;
  for (auto& graph : data_->graphs) {
    if (graph.owner == nullptr || !graph.owner->is_removed)
      by_root[graph.root].emplace_back(&graph);
  }
  auto all = std::move(by_root[data_->main]);
  for (const auto* function : data_->functions) {
    all.insert(all.end(), by_root[function].begin(), by_root[function].end());
  }
  return all;
}

void Model::forget_analyses() { analyses_.clear(); }

namespace edit {

void set_metadata(Model& model, std::string_view key, std::string_view text) {
  auto& entries = *model.data().proto->mutable_metadata_props();
  const auto found = std::ranges::find(entries, key, &onnx::StringStringEntryProto::key);
  auto& entry = found != entries.end() ? *found : *entries.Add();
  entry.set_key(key);
  entry.set_value(text);
}

bool is_removed(Node node) { return node.data()->is_removed; }

std::string_view name_at_load(Node node) {
  const auto* output = node ? node.data()->first_output_at_load : nullptr;
  return node.name().empty() && output != nullptr ? output->name : node.name();
}

Nodes nodes_with_ops(Graph graph, const std::vector<std::string_view>& ops) {
  if (ops.empty()) return graph.nodes();
  // Operator names are interned, so their addresses tell them apart.
  const auto& names = graph.data()->model->op_names;
  std::vector<const char*> wanted;
  for (const auto op : ops) {
    if (const auto found = names.find(std::string(op)); found != names.end()) {
      wanted.push_back(found->data());
    }
  }
  Nodes nodes;
  if (wanted.empty()) return nodes;
  auto& data = *graph.data();
  sort_nodes(data);
  for (std::size_t i = 0; i < data.ops.size(); ++i) {
    if (std::ranges::find(wanted, data.ops[i]) != wanted.end()) nodes.emplace_back(data.nodes[i]);
  }
  return nodes;
}

std::size_t unresolved_reads(const Model& model) { return model.data().unresolved_reads; }

}  // namespace edit
}  // namespace onnx_fix
