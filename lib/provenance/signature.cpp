#include "lib/provenance/signature.h"

#include <algorithm>
#include <cstddef>
#include <unordered_map>
#include <unordered_set>

#include "lib/graph/model.h"

namespace onnx_fix::torch {
namespace {

/// What stands after the first `opener`, up to `closer` or the end.
std::string_view text_between(std::string_view text, std::string_view opener, char closer) {
  const std::size_t at = text.find(opener);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + opener.size());
  return text.substr(0, text.find(closer));
}

/// Takes the text up to the first `separator` off the front, and the separator with it.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), piece.size() + separator.size()));
  return piece;
}

/// Lines such as `p_weight: PARAMETER target='weight'`, under `# inputs` and `# outputs`.
Signature parse_listed_signature(std::string_view text) {
  Signature signature;
  std::vector<Signature::Entry>* side = &signature.inputs;
  while (!text.empty()) {
    std::string_view line = take_until(text, "\n");
    if (line == "# outputs") side = &signature.outputs;
    const std::string_view name = take_until(line, ": ");
    const std::string_view kind = take_until(line, " ");
    if (!kind.empty()) side->push_back({name, kind, text_between(line, "target='", '\'')});
  }
  return signature;
}

/// `InputSpec(kind=<InputKind.USER_INPUT: 1>, arg=TensorArgument(name='x'), target=None)`,
/// repeated.
Signature parse_repr_signature(std::string_view text) {
  constexpr std::string_view separator = "Spec(kind=<";
  Signature signature;
  take_until(text, separator);
  while (!text.empty()) {
    const std::string_view spec = take_until(text, separator);
    auto& side = spec.starts_with("Output") ? signature.outputs : signature.inputs;
    side.push_back({text_between(spec, "name='", '\''), text_between(spec, "Kind.", ':'),
                    text_between(spec, "target='", '\'')});
  }
  return signature;
}

std::vector<std::string_view> names_of_kind(const std::vector<Signature::Entry>& entries,
                                            std::string_view kind, std::size_t expected) {
  std::vector<std::string_view> names;
  for (const Signature::Entry& entry : entries) {
    if (entry.kind == kind) names.push_back(entry.name);
  }
  if (names.size() != expected) names.clear();
  return names;
}

/// The main graph's signature, parsed once and indexed.
struct SignatureIndex {
  explicit SignatureIndex(const Model& model) {
    const Graph graph = model.main_graph();
    const Signature signature = parse_signature(graph.metadata(signature_key));
    const Values graph_inputs = graph.inputs();
    const Values graph_outputs = graph.outputs();
    inputs = names_of_kind(signature.inputs, "USER_INPUT", graph_inputs.size());
    outputs = names_of_kind(signature.outputs, "USER_OUTPUT", graph_outputs.size());
    for (std::size_t k = 0; k < inputs.size(); ++k)
      onnx_names.emplace(inputs[k], graph_inputs[k].name());
    for (std::size_t k = 0; k < outputs.size(); ++k)
      output_names.emplace(graph_outputs[k].data(), outputs[k]);
    for (const Signature::Entry& entry : signature.inputs) {
      if (entry.target.empty()) continue;
      onnx_names.emplace(entry.name, entry.target);
      targets.insert(entry.target);
    }
    for (const Signature::Entry& entry : signature.outputs) {
      if (entry.kind.ends_with("MUTATION")) mutations.insert(entry.name);
    }
  }

  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::unordered_map<std::string_view, std::string_view> onnx_names;
  std::unordered_map<const ValueData*, std::string_view> output_names;
  std::unordered_set<std::string_view> targets;
  std::unordered_set<std::string_view> mutations;
};

const SignatureIndex& signature_of(Graph graph) { return graph.model().analysis<SignatureIndex>(); }

}  // namespace

Signature parse_signature(std::string_view text) {
  return text.starts_with("ExportGraphSignature(") ? parse_repr_signature(text)
                                                   : parse_listed_signature(text);
}

std::vector<std::string_view> input_names(Graph graph) {
  return graph.is_main() ? signature_of(graph).inputs : std::vector<std::string_view>{};
}

std::vector<std::string_view> output_names(Graph graph) {
  return graph.is_main() ? signature_of(graph).outputs : std::vector<std::string_view>{};
}

std::string_view output_name(Value output) {
  if (!output.is_graph_output()) return {};
  const auto& names = signature_of(output.graph()).output_names;
  const auto found = names.find(output.data());
  return found == names.end() ? std::string_view{} : found->second;
}

Value placeholder_named(Graph graph, std::string_view name) {
  if (!graph.root().is_main()) return {};
  const auto& names = signature_of(graph).onnx_names;
  const auto found = names.find(name);
  return found == names.end() ? Value{} : graph.root().find(found->second);
}

bool is_named_by_user(Value initializer) {
  return initializer && signature_of(initializer.graph()).targets.contains(initializer.name());
}

bool is_mutation(Graph graph, std::string_view name) {
  return graph.is_main() && signature_of(graph).mutations.contains(name);
}

}  // namespace onnx_fix::torch
