// The body of a local function, the one by which ONNX defines an operator, or one from a profile.

#include <fmt/format.h>

#include <map>

#include "lib/graph/infer/infer.h"
#include "lib/graph/versions.h"
#include "lib/io/limits.h"
#include "passes/lowerings/lowerings.h"
#include "passes/spec/versions/conversion.h"
#include "passes/spec/versions/stepping.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// How many nodes a model would hold with every call inlined.
class InlinedSize {
 public:
  explicit InlinedSize(const Model& model) {
    for (const Graph graph : model.graphs()) total_ += graph.owner() ? 0 : size_of(graph, 0);
  }
  [[nodiscard]] bool is_within_limit() const { return total_ <= io::limits::nodes; }

 private:
  double size_of(Graph graph, int depth) {
    constexpr int max_depth = 200;
    // A function that is met again while it is being counted calls itself.
    const auto [entry, is_new] = sizes_.try_emplace(graph.data(), infinity);
    if (!is_new || depth > max_depth) return entry->second;
    double size = 0;
    for (const Node node : graph.nodes()) {
      size += node.callee() ? size_of(node.callee(), depth + 1) : 1;
      for (const Graph subgraph : node.subgraphs()) size += size_of(subgraph, depth + 1);
    }
    return entry->second = size;
  }

  std::map<const GraphData*, double> sizes_;
  double total_ = 0;
};

/// ONNX's bodies are definitions, and some overflow or cancel where the operator does not.
std::string_view condition_of_body(Node node) {
  if (node.is("Softplus") || node.is("ReduceLogSumExp"))
    return "the exponential of its input never overflows";
  if (node.is("LayerNormalization") || node.is("GroupNormalization"))
    return "the mean of its input is never much larger than the deviation";
  if (node.is("RotaryEmbedding")) return "its input is never empty";
  if (node.is("Celu")) return "its alpha is positive, and its input over alpha never overflows";
  if (!is_half(node.input(0).dtype())) return "";
  if (node.is("ThresholdedRelu")) return "no input lies between its alpha and the nearest float16";
  const bool squares =
      node.is("ReduceL2") || node.is("ReduceSumSquare") || node.is("MeanVarianceNormalization");
  return squares ? "its squares never overflow" : "";
}

Values inlined_body(Site& s, const FunctionBody& body) {
  Builder& b = s.b;
  require_form(static_cast<bool>(body.graph()), "it has no body");
  for (const Import& import : imports(body.graph())) {
    require(import.domain.empty() || b.graph().opset(import.domain) == import.version,
            "its body needs the domain " + import.domain);
  }
  const int source = body.graph().opset().value_or(b.opset());
  const Inlined inlined = b.inline_body(body.graph(), s.node, s.inputs());

  // The body may be written for another opset. An operator that this one lacks is left to the
  // legalizer.
  for (const Node node : source == b.opset() ? Nodes{} : inlined.nodes) {
    infer::node(node);
    if (!node.domain().empty() || node.schema() == nullptr ||
        node.schema() == find_schema(node.op(), source))
      continue;
    require(b.opset() >= versions::oldest_target_opset, "its body is written for a newer opset");
    b.move_to(node);
    versions::Draft draft(node, node.inputs(), b);
    versions::step_between(draft, source, b.opset());
    if (!draft.assumption().empty()) s.assume(draft.assumption());
    if (!draft.is_changed()) continue;
    draft.build();
    b.substitute(node, draft.results());
  }
  return inlined.results;
}

}  // namespace

Results local_function_body(Site& s) {
  require_form(static_cast<bool>(s.node.callee()), "it calls no local function");
  require(s.node.graph().model().analysis<InlinedSize>().is_within_limit(),
          fmt::format("with its calls inlined, the model would have more than {} nodes",
                      io::limits::nodes));
  return inlined_body(s, {s.node, s.b.opset()});
}

Results defining_body(Site& s) {
  require_form(!s.node.callee(), "it is no operator of ONNX");
  if (const auto condition = condition_of_body(s.node); !condition.empty())
    s.assume(std::string(condition));
  return inlined_body(s, {s.node, s.b.opset()});
}

Results function_of_profile(Site& s) {
  const FunctionBody body(s.node, s.function);
  require(static_cast<bool>(body.graph()),
          "the profile's lowering does not declare all its inputs and attributes");
  return inlined_body(s, body);
}

}  // namespace onnx_fix::passes::lowerings
