#include "lib/graph/model.h"

#include <algorithm>

#include "lib/graph/convert.h"
#include "lib/graph/edit.h"
#include "lib/graph/internal.h"

namespace onnx_fix {
namespace {

// Which of the two types counts depends on the IR version, which a repair may change.
bool is_at_odds_with_initializer(const ValueData& value) {
  return value.is_input && value.initializer != nullptr && value.declared != nullptr &&
         value.type != nullptr && contradicts(to_type(value.declared->type()), value.type->type);
}

// The validator holds the repaired model against this.
void remember_loaded_state(Graph graph) {
  for (auto* node : graph.data()->nodes) {
    node->suspect_at_load = node->fault != nullptr || graph.owner().fault() != nullptr ||
                            graph.data()->root->calls_differ;
    for_each_read(*node, [&](const ValueData& value) {
      const NodeData* producer = value.producer;
      node->suspect_at_load |=
          value.type == nullptr || is_at_odds_with_initializer(value) ||
          (producer != nullptr && (producer->suspect_at_load || producer->fault));
    });
  }
}

}  // namespace

Model::Model(onnx::ModelProto& proto, const TensorStore* store)
    : data_(std::make_unique<ModelData>()) {
  data_->handle = this;
  data_->proto = &proto;
  data_->store = store;
  index_model(*data_);
  edit::infer_all(*this);
  for (auto& value : data_->values) value.type_at_load = value.type_at_last_commit = value.type;
  for (const Graph graph : graphs()) remember_loaded_state(graph);
  data_->is_loaded = true;
}

Model::~Model() = default;

Graph Model::main_graph() const { return Graph(data_->main); }
std::int64_t Model::ir_version() const { return data_->proto->ir_version(); }
std::string_view Model::producer_name() const { return data_->proto->producer_name(); }
std::string_view Model::producer_version() const { return data_->proto->producer_version(); }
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

}  // namespace onnx_fix
