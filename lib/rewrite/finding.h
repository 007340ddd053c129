#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/provenance/source_line.h"

namespace onnx_fix {

/// An error is wrong or invalid, a warning fails on a common runtime, a note is less portable.
enum class Severity : std::uint8_t { error, warning, note };

/// How we know what was meant.
enum class Evidence : std::uint8_t {
  specification,
  recorded_call,
  aten_node,
  exporter_name,
  graph_form,
  assumption,
  runtime,  // what a runtime is known to do
  guess,
};

std::string_view format_as(Severity severity);
/// In kebab-case: "recorded-call".
std::string_view format_as(Evidence evidence);

/// A node as a diff shows it.
struct NodeText {
  std::string op;
  std::string attributes;  // `axis=0, reduction="add"`
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// Where a run of the model first left what it was compared with.
struct Departure {
  enum class Kind : std::uint8_t { values, shape, does_not_load, fails };
  Kind kind = Kind::values;
  /// The value's name in the tested model, and on the other side. Both are empty for a failure.
  std::string value;
  std::string reference_value;
  /// The graph outputs that depart on these inputs.
  std::vector<std::string> outputs;
  /// The file or folder of test data, or the types of generated inputs.
  std::string inputs;
  /// Where the tested model ran, and what it was compared with.
  std::string runtime;
  std::string reference;
  /// "differs by up to 3 (mean 1.2)", or the runtime's own error.
  std::string detail;
  std::optional<double> max_error;
  std::optional<double> mean_error;
  std::optional<double> cosine;
  std::optional<double> snr_db;
  bool only_beside_other_nodes = false;
};

/// Plain data, which outlives the model. Its strings come from the file and may hold any bytes.
struct Finding {
  std::string rule;
  Severity severity = Severity::error;
  bool fixed = false;
  std::string message;
  /// What the user can do next, naming the flag. May be empty.
  std::string hint;
  Evidence evidence = Evidence::specification;
  /// Whether the repair alters what the model computes.
  bool changes_results = false;
  /// Empty for the main graph.
  std::string scope;
  /// Both are empty for a finding about a whole graph or model. A node without a name goes by its
  /// first output's.
  std::string op;
  std::string node;
  /// The user's own line.
  std::optional<SourceLine> source;
  /// The innermost line outside PyTorch, which differs from `source` in a package's model.
  std::optional<SourceLine> innermost_source;
  /// The PyTorch submodule. May be empty.
  std::string module_path;
  std::vector<NodeText> removed;
  std::vector<NodeText> added;
  /// Only in a finding that comes from running the model.
  std::optional<Departure> departure;
};

/// Fills in where in the user's Python the node comes from.
void locate_in_python(Finding& finding, Node node);

}  // namespace onnx_fix
