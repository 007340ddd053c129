#include <fmt/format.h>

#include <algorithm>

#include "lib/graph/protos.h"
#include "lib/graph/soundness.h"
#include "lib/tensor/proto.h"
#include "lib/validate/checks.h"

namespace onnx_fix {
namespace {

std::optional<std::string> check_raw_size(const onnx::TensorProto& tensor, std::string_view name) {
  if (!tensor.has_raw_data()) return std::nullopt;
  const auto count = element_count({tensor.dims().begin(), tensor.dims().end()});
  const auto bits = bit_width(dtype_from_onnx(tensor.data_type()));
  const auto held = static_cast<std::int64_t>(tensor.raw_data().size());
  const auto needed = count ? element_count({*count, bits}) : std::nullopt;
  if (bits == 0 || (needed && (*needed / 8) + (*needed % 8 != 0 ? 1 : 0) == held)) {
    return std::nullopt;
  }
  return fmt::format("the tensor \"{}\" holds {} bytes, which does not fit its shape", name, held);
}

void check_stored_tensors(Graph graph, std::vector<Problem>& problems) {
  const auto check = [&](const onnx::TensorProto& tensor, std::string_view name) {
    if (auto error = check_raw_size(tensor, name)) {
      problems.push_back({graph, {}, std::move(*error), "export the model again"});
    }
  };
  for (const Value value : graph.initializers()) {
    const auto* tensor = initializer_of(value);
    if (tensor == nullptr) continue;
    check(*tensor, value.name());
    const auto declared = value.is_graph_input() ? value.declared_type() : std::nullopt;
    if (!declared) continue;
    Type stored{Type::Kind::tensor, dtype_from_onnx(tensor->data_type()), Shape{}};
    for (const std::int64_t size : tensor->dims()) stored.shape->push_back({.size = size});
    if (!contradicts(*declared, stored)) continue;
    problems.push_back({graph,
                        {},
                        fmt::format("the input \"{}\" is declared as {}, and its initializer is {}",
                                    value.name(), *declared, stored)});
  }
  for (const Node node : graph.nodes()) {
    for (const auto& attribute : proto_of(node).attribute()) {
      if (attribute.has_t()) check(attribute.t(), node.output().name());
    }
  }
}

void check_imports(Graph graph, std::vector<Problem>& problems) {
  const auto* function = function_of(graph);
  for (const auto& import :
       function != nullptr ? function->opset_import() : proto_of(graph.model()).opset_import()) {
    const auto newest = newest_opset(import.domain());
    if (!newest || import.version() <= *newest) continue;
    problems.push_back({graph,
                        {},
                        fmt::format("it imports opset {} of {}, and this onnx-fix knows at most {}",
                                    import.version(),
                                    import.domain().empty() ? "ai.onnx" : import.domain(), *newest),
                        "use a newer onnx-fix, or export the model at an older opset"});
  }
}

}  // namespace

std::vector<Problem> graph_problems(Graph graph) {
  std::vector<Problem> problems;
  const auto is_in_cycle = [](Node node) {
    return node.fault() != nullptr && node.fault()->kind == Fault::Kind::cycle;
  };
  if (!graph.is_sorted() && std::ranges::none_of(graph.nodes(), is_in_cycle)) {
    problems.push_back({graph, {}, "a node comes before one whose result it needs"});
  }
  for (const Value output : graph.outputs()) {
    if (!is_undefined(output)) continue;
    problems.push_back(
        {graph, {}, fmt::format("nothing defines the output \"{}\"", output.name())});
  }
  check_stored_tensors(graph, problems);
  if (!graph.owner()) check_imports(graph, problems);
  return problems;
}

}  // namespace onnx_fix
