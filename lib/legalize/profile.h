#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lib/legalize/substitute.h"

// What a runtime takes, as data. docs/profiles.md describes the file that a profile is read from.

namespace onnx_fix {

struct Release {
  int major = 0;
  int minor = 0;
  auto operator<=>(const Release&) const = default;
};

/// Nodes that a runtime refuses or computes wrongly: those that meet every condition that is set.
struct Limit {
  /// Empty means every operator.
  std::vector<std::string> operators;
  int first_opset = 0;
  int last_opset = std::numeric_limits<int>::max();
  /// For each attribute, the values that are refused, as text. A default counts as a value.
  std::map<std::string, std::vector<std::string>> attributes;
  /// The ranks of the first input.
  Ints ranks;
  /// An input that must be a stored constant.
  std::string constant;
  /// The operators of which one must read an output of the node.
  std::vector<std::string> feeds;
  /// What `input_forms` must give for the node.
  std::vector<std::string> inputs;
  bool (*when)(Node) = nullptr;
  /// With types, the limit is on those alone, so another type may do. The parameter narrows it to
  /// some inputs.
  std::vector<DType> types;
  std::string parameter;

  /// The rule that reports it. Empty for the rules about kernels.
  std::string rule;
  std::string reason;
  std::string hint;
  /// It comes from the profile that all others extend, so no repair may leave such a node behind.
  bool is_universal = false;
};

/// Whether the node meets every condition but the operator and the types.
bool meets(Node node, const Limit& limit);

/// Why a profile does not take a node.
struct Objection {
  enum class Kind : std::uint8_t {
    not_in_opset,
    /// The node's own definition does not allow the type.
    invalid_type,
    /// The runtime does not have the operator.
    unlisted,
    limit,
  };
  Kind kind = Kind::limit;
  const Limit* limit = nullptr;
  /// The type that is refused, if the objection is to a type.
  DType dtype = DType::unknown;

  [[nodiscard]] bool is_about_type() const { return dtype != DType::unknown; }
  /// Whether it holds under every target.
  [[nodiscard]] bool is_universal() const {
    return limit != nullptr ? limit->is_universal : kind != Kind::unlisted;
  }
  [[nodiscard]] std::string_view rule() const {
    return limit != nullptr ? limit->rule : std::string_view{};
  }
  /// Whether it is a runtime's own, and names no rule.
  [[nodiscard]] bool is_about_kernel() const { return !is_universal() && rule().empty(); }
};

using Objections = std::vector<Objection>;

class Profile {
 public:
  /// Whether this runtime takes the node, and if not, every reason why.
  [[nodiscard]] Objections check(Node node) const;
  /// Whether the node could have a type for one of its formal inputs or outputs.
  [[nodiscard]] Accepts accepted_types() const;
  /// The objection, as the first clause of a finding.
  [[nodiscard]] std::string describe(const Objection& objection, Node node) const;
  /// Whether a limit or a workaround names the rule. An empty name stands for the rules about
  /// kernels.
  [[nodiscard]] bool names_rule(std::string_view rule) const;

  std::string name = "onnx";
  /// For messages: "ONNX Runtime 1.18".
  std::string title = "ONNX";
  /// What its kernels are called in messages.
  std::string kernel = "kernel";
  /// The runtime that --verify can run a model in for this target. Empty if there is none.
  std::string runtime;
  /// The newest versions that it loads.
  std::optional<int> opset;
  std::optional<int> ir_version;
  std::optional<int> ml_opset;
  /// Before this opset it lacks most kernels.
  int oldest_opset = 0;
  /// If set, it has no others. Another domain's are written "domain::Operator".
  std::optional<std::set<std::string, std::less<>>> operators;
  std::set<std::string, std::less<>> without;
  /// Operators that it defines in ONNX's own domain.
  std::vector<std::string> own_operators;
  /// If set, it has operators in no other domains than these and ONNX's own.
  std::optional<std::set<std::string, std::less<>>> domains;
  /// False for the specification, under which any other domain may hold any operator.
  bool is_runtime = false;
  bool takes_functions = true;
  std::vector<Limit> limits;
  /// Rules that repair a defect of this runtime by their own means.
  std::set<std::string, std::less<>> workarounds;
  /// A built-in profile whose objections are shown as warnings.
  std::string advises;

 private:
  struct OperatorLimits {
    bool is_listed = true;
    std::vector<const Limit*> on_nodes;
    std::vector<const Limit*> on_types;
    /// A bit for each type that one of those names.
    std::uint64_t refused_types = 0;
  };
  [[nodiscard]] const OperatorLimits& limits_of(Node node) const;
  [[nodiscard]] bool lists(Node node) const;
  [[nodiscard]] Objections check_without_schema(Node node) const;
  [[nodiscard]] const Limit* type_limit(Node node, const Schema::Formal& formal, DType dtype) const;

  /// Filled on demand. It points into `limits`, so a profile is not changed or copied once it is in
  /// use.
  mutable std::unordered_map<const Schema*, OperatorLimits> by_schema_;
};

/// An operator's name in a profile and in the table of lowerings: "Add", "com.microsoft::Gelu".
std::string qualified_op(Node node);

}  // namespace onnx_fix
