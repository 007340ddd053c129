#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lib/legalize/limit.h"
#include "lib/legalize/lowering.h"
#include "lib/legalize/substitute.h"

// What a runtime takes, as data. docs/profiles.md describes the file that a profile is read from.

namespace onnx_fix {

struct Release {
  int major = 0;
  /// -1 stands for a whole series, as in "4".
  int minor = 0;
  auto operator<=>(const Release&) const = default;
};

/// A lowering that a profile brings along.
struct OwnLowering {
  std::string op;
  /// An ONNX function in the text syntax.
  std::string function;
  Fidelity fidelity = Fidelity::approximates;
  Results (*build)(Site&) = nullptr;
};

/// Why a profile does not take a node.
struct Objection {
  enum class Kind : std::uint8_t {
    not_in_opset,
    /// The node's own definition does not allow the type.
    invalid_type,
    /// The runtime does not have the operator.
    unlisted,
    /// It has the operator, and its device does not.
    off_device,
    limit,
  };
  Kind kind = Kind::limit;
  const Limit* limit = nullptr;
  /// The type that is refused, if the objection is to a type.
  DType dtype = DType::unknown;

  bool operator==(const Objection&) const = default;
  [[nodiscard]] bool is_about_type() const { return dtype != DType::unknown; }
  /// Whether it holds under every target.
  [[nodiscard]] bool is_universal() const {
    return limit != nullptr ? limit->is_universal : kind < Kind::unlisted;
  }
  [[nodiscard]] std::string_view rule() const {
    return limit != nullptr ? limit->rule : std::string_view{};
  }
  /// On a device: whether the node still runs, elsewhere.
  [[nodiscard]] bool only_falls_back() const {
    return limit != nullptr ? limit->effect == Limit::Effect::falls_back : kind == Kind::off_device;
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
  /// The version that the target names, if any.
  std::optional<Release> release;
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
  std::vector<OwnLowering> lowerings;
  /// If set, it runs these operators on a device, and the others fall back.
  std::optional<std::set<std::string, std::less<>>> on_device;
  /// With `on_device`: the profile that also objects to what falls back, unless that is arithmetic
  /// on sizes.
  std::shared_ptr<const Profile> device;
  /// Sets `device`, once the rest is complete.
  void split_off_device();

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
  [[nodiscard]] bool is_off_device(Node node) const;
  [[nodiscard]] Objections every_objection(Node node) const;
  /// Whether the node would stay on the device, if need be with this type for one parameter.
  [[nodiscard]] bool stays_on_device(Node node, const Schema::Formal* formal = nullptr,
                                     DType dtype = DType::unknown) const;
  [[nodiscard]] Objections check_without_schema(Node node) const;
  [[nodiscard]] const Limit* type_limit(Node node, const Schema::Formal& formal, DType dtype) const;

  bool is_device_ = false;
  /// Filled on demand. It points into `limits`, so a profile is not changed or copied once it is in
  /// use.
  mutable std::unordered_map<const Schema*, OperatorLimits> by_schema_;
};

/// An operator's name in a profile and in the table of lowerings: "Add", "com.microsoft::Gelu".
std::string qualified_op(Node node);

}  // namespace onnx_fix
