#include "lib/validate/validator.h"

#include <fmt/format.h>

#include <algorithm>

#include "lib/graph/edit.h"
#include "lib/graph/protos.h"
#include "lib/graph/soundness.h"
#include "lib/tensor/proto.h"
#include "lib/validate/checks.h"

namespace onnx_fix {
namespace {

std::vector<std::string> interface_names(const Model& model) {
  const auto& graph = proto_of(model).graph();
  std::vector<std::string> names;
  for (const auto& input : graph.input()) names.push_back("input " + input.name());
  for (const auto& output : graph.output()) names.push_back("output " + output.name());
  return names;
}

std::optional<std::string> annotation_fault(Node node) {
  for (const Value output : node.outputs()) {
    const auto declared = output.declared_type();
    if (!declared || !contradicts(*declared, output.type())) continue;
    return fmt::format("\"{}\" is declared as {} and is {}", output.name(), *declared,
                       output.type());
  }
  return std::nullopt;
}

/// A shape fault in a subgraph does not count, since the branch may never run with that shape.
std::optional<std::string> fault_of_built(Node node) {
  const auto* fault = node.fault();
  if (fault != nullptr && (fault->kind != Fault::Kind::shape || !node.graph().owner()))
    return fault->message;
  return node.graph().is_unreachable() ? std::nullopt : misshapen_inputs(node);
}

/// Whether a new node's fault could be the one that the node which it replaces had.
bool may_be_inherited(Node node) {
  if (node.is("Cast") && node.int_attr("to") == 0) return false;
  const auto* fault = node.fault();
  return fault == nullptr || node.op() == node.origin().op() ||
         (fault->kind != Fault::Kind::unknown_operator && fault->kind != Fault::Kind::signature);
}

struct NodeProblems {
  std::vector<Problem> certain;
  /// These count only if ONNX's own inference cannot run. We may know more of a shape than a
  /// runtime does, as in a branch that never runs or for an annotation that it never checks.
  std::vector<Problem> doubtful;
};

void check_node(Node node, const std::unordered_set<const NodeData*>& unsound_at_load,
                NodeProblems& found) {
  const auto* fault = node.fault();
  // A fault in a function is reported at its node, and not again at each call.
  if (fault != nullptr && node.callee() &&
      std::ranges::any_of(node.callee().nodes(), &Node::fault)) {
    return;
  }
  const bool is_about_shapes = fault == nullptr || fault->kind == Fault::Kind::shape;
  if (is_about_shapes && node.graph().is_unreachable()) return;
  auto message = is_about_shapes ? overlooked_fault(node) : std::nullopt;
  const bool is_overlooked = message.has_value();
  if (!message && fault != nullptr) message = fault->message;
  const bool is_annotation = !message;
  if (is_annotation) message = annotation_fault(node);
  if (!message) return;

  const bool was_there = was_suspect_at_load(node.origin()) || was_only_uncovered(node) ||
                         unsound_at_load.contains(node.origin().data());
  Problem problem{.graph = node.graph(),
                  .node = node,
                  .message = std::move(*message),
                  .is_new = !was_there && !is_annotation,
                  .blamed = blamed_rule(node)};
  const bool is_doubtful =
      is_annotation || (is_about_shapes && !is_overlooked && node.graph().owner());
  (is_doubtful ? found.doubtful : found.certain).push_back(std::move(problem));
}

}  // namespace

Validator::Validator(const Model& model)
    : model_(model),
      loaded_proto_(proto_of(model).SerializeAsString()),
      interface_(interface_names(model)) {
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) {
      if (overlooked_fault(node)) unsound_at_load_.insert(node.data());
    }
  }
}

std::optional<std::string> Validator::objection_to(const Nodes& built) const {
  for (const Node node : built) {
    if (edit::is_removed(node)) continue;
    const Node origin = node.origin();
    const bool was_sound =
        !was_suspect_at_load(origin) && !unsound_at_load_.contains(origin.data());
    if (!was_sound && may_be_inherited(node)) continue;
    if (const auto fault = fault_of_built(node)) return fmt::format("{}: {}", node.op(), *fault);
  }
  return std::nullopt;
}

std::vector<Problem> Validator::validate(bool changed) const {
  NodeProblems found;
  auto& problems = found.certain;
  for (const Graph graph : model_.graphs()) {
    for (const Node node : graph.nodes()) check_node(node, unsound_at_load_, found);
    std::ranges::move(graph_problems(graph), std::back_inserter(problems));
  }
  if (interface_names(model_) != interface_) {
    problems.push_back({.message = "the names of its inputs or outputs changed", .is_new = true});
  }
  // ONNX's checks stop at their first error, which would repeat one of ours.
  if (!problems.empty()) return std::move(problems);

  const auto verdict = run_onnx_checks(proto_of(model_), model_);
  if (!verdict.error) return verdict.ran_inference ? problems : found.doubtful;
  onnx::ModelProto loaded;
  if (changed && !may_have_hidden_a_fault(model_) && loaded.ParseFromString(loaded_proto_) &&
      !run_onnx_checks(loaded, model_).error) {
    return {{.message = *verdict.error, .is_new = true}};
  }
  if (!found.doubtful.empty()) return found.doubtful;
  return {{.message = *verdict.error}};
}

}  // namespace onnx_fix
