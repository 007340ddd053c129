#include "lib/provenance/signature.h"

#include <algorithm>
#include <cstddef>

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

}  // namespace

Signature parse_signature(std::string_view text) {
  return text.starts_with("ExportGraphSignature(") ? parse_repr_signature(text)
                                                   : parse_listed_signature(text);
}

std::vector<std::string_view> input_names(Graph graph) {
  return names_of_kind(parse_signature(graph.metadata(signature_key)).inputs, "USER_INPUT",
                       graph.inputs().size());
}

std::vector<std::string_view> output_names(Graph graph) {
  return names_of_kind(parse_signature(graph.metadata(signature_key)).outputs, "USER_OUTPUT",
                       graph.outputs().size());
}

std::string_view output_name(Value output) {
  if (!output.is_graph_output()) return {};
  const Values outputs = output.graph().outputs();
  const auto names = output_names(output.graph());
  const auto position =
      static_cast<std::size_t>(std::ranges::find(outputs, output) - outputs.begin());
  return position < names.size() ? names[position] : std::string_view{};
}

}  // namespace onnx_fix::torch
