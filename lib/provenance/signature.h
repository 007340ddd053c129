#pragma once

#include <string_view>
#include <vector>

#include "lib/graph/graph.h"

namespace onnx_fix::torch {

/// The key under which the exporter records, on the main graph, what its ends are called in FX.
inline constexpr std::string_view signature_key =
    "pkg.torch.export.ExportedProgram.graph_signature";

/// Views of the recorded text.
struct Signature {
  struct Entry {
    std::string_view name;    // in FX: "x_0", "p_linear_weight", "getitem_2"
    std::string_view kind;    // "USER_INPUT", "PARAMETER", "USER_OUTPUT", "BUFFER_MUTATION" …
    std::string_view target;  // for a weight, the name of its initializer
  };
  std::vector<Entry> inputs;
  std::vector<Entry> outputs;
};

/// Reads the list that recent versions of PyTorch print, and the Python repr of 2.7.
/// What it cannot read, it leaves out.
Signature parse_signature(std::string_view text);

/// The FX names of the main graph's inputs or outputs, by position. Empty if no signature is
/// recorded, or if it does not list as many as the graph has.
std::vector<std::string_view> input_names(Graph graph);
std::vector<std::string_view> output_names(Graph graph);
/// The FX name of one output; empty if the value is none, or the signature does not say.
std::string_view output_name(Value output);
/// The graph input or initializer that the signature gives for an FX name.
Value placeholder_named(Graph graph, std::string_view name);
/// Whether the initializer is a parameter, buffer or attribute, whose name the user chose.
bool is_named_by_user(Value initializer);
/// Whether the signature lists this FX name as the new value of a buffer or an input.
bool is_mutation(Graph graph, std::string_view name);

}  // namespace onnx_fix::torch
