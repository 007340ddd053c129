#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/graph/graph.h"

// The nodes that a runtime does not take, as data. docs/profiles.md describes each condition.

namespace onnx_fix {

/// What a fact about a node must be. Where the fact is a list, one element must be so.
struct Match {
  /// As text.
  std::optional<std::vector<std::string>> any_of;
  std::vector<std::string> none_of;
  std::optional<double> above;
  std::optional<double> below;
  /// Of an attribute: whether the node spells it out.
  std::optional<bool> written;
};

struct OperandCondition {
  enum class Fact : std::uint8_t { type, rank, sizes, dynamic_axes, values, source, producer };
  /// The name of an input or an output, the position of an input, or "any" for any input.
  std::string operand;
  Fact fact = Fact::type;
  Match match;
};

/// A condition that looks beyond the node, or compares two facts.
struct Predicate {
  bool (*holds)(Node) = nullptr;
  /// For a finding: "its indices may be negative".
  std::string_view clause;
};

/// Nodes that meet every condition that is set.
struct Limit {
  enum class Effect : std::uint8_t { refused, wrong, falls_back };

  /// Empty means every operator.
  std::vector<std::string> operators;
  int first_opset = 0;
  int last_opset = std::numeric_limits<int>::max();
  /// A default counts as a value.
  std::map<std::string, Match> attributes;
  std::vector<OperandCondition> operands;
  /// The number of outputs.
  std::optional<Match> outputs;
  /// The ranks of the first input.
  Ints ranks;
  /// An input that must be a stored constant.
  std::string constant;
  /// The operators of which one must read an output of the node.
  std::vector<std::string> feeds;
  /// What `input_forms` must give for the node.
  std::vector<std::string> inputs;
  std::vector<Predicate> when;
  /// With types, the limit is on those alone, so another type may do. The parameter narrows it to
  /// some inputs.
  std::vector<DType> types;
  std::string parameter;

  Effect effect = Effect::refused;
  /// The rule that reports it. Empty for the rules about kernels.
  std::string rule;
  std::string reason;
  std::string hint;
  /// It comes from the profile that all others extend, so no repair may leave such a node behind.
  bool is_universal = false;
  /// It comes from the profile that a device falls back to, and spares what stays on the device.
  bool is_for_host = false;
};

/// Whether the node meets every condition but the operator and the types.
bool meets(Node node, const Limit& limit);

/// How the node meets them: " with mode=edge and an input of rank 3". May be empty.
std::string describe_conditions(Node node, const Limit& limit);

/// Whether the node meets a condition that it would not if all sizes were fixed.
bool is_about_dynamic_sizes(Node node, const Limit& limit);

}  // namespace onnx_fix
