#include "lib/graph/names.h"

#include "lib/graph/internal.h"

namespace onnx_fix::edit {

void make_name_unique(Node node) {
  node.data()->proto->set_name(fresh_name(*node.data()->graph->model, node.name()));
}

void set_name(Graph graph, std::string_view name) { graph.data()->proto->set_name(name); }

}  // namespace onnx_fix::edit
