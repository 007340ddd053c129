#include "lib/validate/model_checker.h"

#include <absl/container/flat_hash_set.h>
#include <onnx/checker.h>

#include <algorithm>

#include "lib/schema/schema_registry.h"
#include "lib/validate/names_needed.h"

namespace onnx_fix {
namespace {

using onnx::checker::CheckerContext;
using NameSet = absl::flat_hash_set<std::string_view>;

bool define_sources(const onnx::GraphProto& graph, const CheckerContext& context,
                    NameSet& defined) {
  for (const auto& tensor : graph.initializer()) {
    if (tensor.name().empty() || !defined.insert(tensor.name()).second) return false;
    onnx::checker::check_tensor(tensor, context);
  }
  NameSet inputs;
  for (const auto& input : graph.input()) {
    if (!inputs.insert(input.name()).second) return false;
    onnx::checker::check_value_info(input, context);
    defined.insert(input.name());
  }
  return true;
}

bool define_outputs(const onnx::NodeProto& node, const CheckerContext& context, NameSet& defined) {
  const auto is_readable = [&](std::string_view name) {
    return name.empty() || defined.contains(name);
  };
  if (!std::ranges::all_of(node.input(), is_readable)) return false;
  const auto holds_graph = [](const onnx::AttributeProto& attribute) {
    return attribute.has_g() || !attribute.graphs().empty();
  };
  Names needed;
  if (std::ranges::any_of(node.attribute(), holds_graph)) list_names_needed(node, needed);
  onnx::checker::LexicalScopeContext scope;
  for (const auto name : needed) {
    if (defined.contains(name)) scope.add(std::string(name));
  }
  onnx::checker::check_node(node, context, scope);
  return std::ranges::all_of(node.output(), [&](std::string_view name) {
    return name.empty() || defined.insert(name).second;
  });
}

// ONNX's check_graph spends nearly all of a large graph's time on cache misses in its sets of
// names. This makes the same checks with a flat set. If they fail, check_graph runs after all, to
// decide and to word the message.
bool is_plainly_sound(const onnx::GraphProto& graph, const CheckerContext& context) try {
  if (graph.name().empty() || !graph.sparse_initializer().empty() ||
      context.get_ir_version() < onnx::IR_VERSION_2019_1_22) {
    return false;
  }
  NameSet defined;
  defined.reserve(static_cast<std::size_t>(graph.node_size()) +
                  static_cast<std::size_t>(graph.initializer_size()));
  if (!define_sources(graph, context, defined)) return false;
  for (const auto& node : graph.node()) {
    if (!define_outputs(node, context, defined)) return false;
  }
  return std::ranges::all_of(graph.output(), [&](const onnx::ValueInfoProto& output) {
    onnx::checker::check_value_info(output, context);
    return defined.contains(output.name());
  });
} catch (const onnx::checker::ValidationError&) {
  return false;
}

}  // namespace

onnx::ModelProto header_of(const onnx::ModelProto& model) {
  onnx::ModelProto header;
  header.set_ir_version(model.ir_version());
  *header.mutable_opset_import() = model.opset_import();
  *header.mutable_metadata_props() = model.metadata_props();
  header.mutable_graph()->set_name(model.graph().name());
  return header;
}

std::unordered_map<std::string, int> imported_opsets(const onnx::ModelProto& model) {
  std::unordered_map<std::string, int> opsets;
  for (const auto& import : model.opset_import()) {
    opsets[import.domain()] = static_cast<int>(import.version());
  }
  if (opsets.empty()) opsets[onnx::ONNX_DOMAIN] = 1;
  return opsets;
}

void run_checker(const onnx::ModelProto& model) {
  onnx::checker::check_model(header_of(model));
  CheckerContext context;
  context.set_ir_version(static_cast<int>(model.ir_version()));
  context.set_opset_imports(imported_opsets(model));
  context.set_schema_registry(&schema_registry());
  if (!is_plainly_sound(model.graph(), context)) {
    onnx::checker::check_graph(model.graph(), context, {});
  }
  if (model.ir_version() < onnx::IR_VERSION_2021_7_30) return;
  onnx::checker::check_model_local_functions(model, context, {});
}

}  // namespace onnx_fix
