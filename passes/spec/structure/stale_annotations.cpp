#include "passes/spec/structure/stale_annotations.h"

#include <algorithm>
#include <unordered_set>

#include "lib/provenance/call_site.h"
#include "lib/provenance/recorded_call.h"

namespace onnx_fix::passes::structure {
namespace {

using NodeSet = std::unordered_set<const NodeData*>;

/// The nodes of the main graph that pass a test, and all that follow from them.
NodeSet downstream_of(const Model& model, bool (*is_source)(Node)) {
  NodeSet reached;
  Nodes pending = model.main_graph().nodes();
  std::erase_if(pending, [&](Node node) { return !is_source(node); });
  while (!pending.empty()) {
    const Node node = pending.back();
    pending.pop_back();
    if (!reached.insert(node.data()).second) continue;
    if (const Node owner = node.graph().owner()) pending.push_back(owner);
    for (const Value output : node.outputs()) {
      for (const Use& use : output.uses()) pending.push_back(use.node);
    }
  }
  return reached;
}

// After these, an inferred type rests on an annotation, or on a size that ONNX gets wrong.
bool is_inferred_unreliably(Node node) {
  const bool is_pool = node.is("MaxPool") || node.is("AveragePool") || node.is("LpPool");
  return node.fault() || (!node.schema() && !node.callee()) ||
         (is_pool && node.int_attr("ceil_mode") == 1 && node.graph().opset() < 22);
}

bool has_type_fault(const Model& model) {
  return std::ranges::any_of(model.graphs(), [](Graph graph) {
    return std::ranges::any_of(graph.nodes(), [](Node node) {
      return node.fault() && node.fault()->kind == Fault::Kind::type;
    });
  });
}

bool is_model_output(const Annotation& annotation) {
  return annotation.place == Annotation::Place::output && annotation.value.graph().is_main();
}

bool shapes_contradict(const Annotation& annotation) {
  Type declared = annotation.type;
  declared.dtype = DType::unknown;
  return contradicts(declared, annotation.value.type());
}

/// Whether the computed elements can hold all that the declared ones can.
bool loses_nothing(const Annotation& annotation) {
  const DType declared = annotation.type.dtype;
  const DType actual = annotation.value.dtype();
  return declared == actual || declared == DType::unknown || holds_exactly(actual, declared);
}

// The dynamo exporter copies these types from PyTorch's own tensors. Only a float16 converter is
// known to change them and not the graph.
bool disagrees_with_pytorch(const Annotation& annotation) {
  const auto call = torch::call_head(annotation.value.producer());
  if (!call || !torch::has_fx_name(annotation.value, call.name)) return false;
  return shapes_contradict(annotation) || !is_half(annotation.type.dtype) ||
         !loses_nothing(annotation);
}

bool is_disputed_output(const Annotation& output, const Model& model, const NodeSet& unreliable,
                        const NodeSet& after_if) {
  const Node producer = output.value.producer();
  const bool has_call = static_cast<bool>(torch::call_head(producer));
  if (has_call || unreliable.contains(producer.data())) return true;
  if (model.producer_name() != "pytorch") return !loses_nothing(output);
  // The TorchScript exporter takes the rank of an If from the branch that does not run.
  return output.type.dtype != output.value.dtype() || !after_if.contains(producer.data());
}

}  // namespace

Contradictions find_contradictions(Model& model) {
  std::vector<Annotation> all;
  for (const Graph graph : model.graphs()) {
    for (Annotation& annotation : contradicted_annotations(graph)) {
      if (annotation.value.producer().fault()) continue;
      // The model's inputs are what callers feed, so they are never corrected.
      if (graph.is_main() && annotation.place == Annotation::Place::input) continue;
      const bool is_tensor = annotation.value.type().kind == Type::Kind::tensor;
      if (is_tensor || annotation.place != Annotation::Place::input)
        all.push_back(std::move(annotation));
    }
  }
  Contradictions found;
  // While a node's types are wrong, the annotations may be what shows the right ones.
  if (all.empty() || has_type_fault(model)) return found;
  const NodeSet unreliable = downstream_of(model, is_inferred_unreliably);
  const NodeSet after_if = downstream_of(model, [](Node node) { return node.is("If"); });
  for (Annotation& annotation : all) {
    const bool is_disputed = is_model_output(annotation)
                                 ? is_disputed_output(annotation, model, unreliable, after_if)
                                 : disagrees_with_pytorch(annotation);
    (is_disputed ? found.disputed : found.stale).push_back(std::move(annotation));
  }
  return found;
}

void correct(const Annotation& annotation, Rewriter& rw) {
  const Value value = annotation.value;
  if (annotation.place == Annotation::Place::value_info) {
    rw.drop_annotation(value);
    return;
  }
  if (value.type().kind == Type::Kind::other) {
    rw.declare_container(value);
    return;
  }
  Type corrected = value.type();
  const auto& declared = annotation.type.shape;
  if (declared && corrected.shape && declared->size() == corrected.shape->size()) {
    // Callers may rely on the names of the sizes.
    for (std::size_t i = 0; i < declared->size(); ++i) {
      if (!(*declared)[i].symbol.empty()) (*corrected.shape)[i] = (*declared)[i];
    }
  }
  if (!shapes_contradict(annotation) && declared) corrected.shape.reset();
  rw.declare(value, corrected);
}

std::string describe(const std::vector<Annotation>& annotations) {
  std::string text;
  std::size_t others = 0;
  for (const Annotation& annotation : annotations) {
    if (!text.empty() && !is_model_output(annotation)) {
      ++others;
      continue;
    }
    text += fmt::format("{}{}\"{}\" is declared as {} and is {}", text.empty() ? "" : "; ",
                        is_model_output(annotation) ? "the output " : "", annotation.value.name(),
                        annotation.type, annotation.value.type());
  }
  return others == 0 ? text : fmt::format("{} (and {} more)", text, others);
}

}  // namespace onnx_fix::passes::structure
