#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lib/builder/builder.h"
#include "lib/legalize/lowering.h"
#include "lib/legalize/profile.h"

namespace onnx_fix {

/// What came of a search for nodes that a profile takes.
struct Legalized {
  bool is_legal = false;
  /// What takes the place of the node's outputs.
  Values results;
  /// The node itself in other types, if that was the way.
  Node copy;
  /// The condition under which the results are the same. Empty if they always are.
  std::string assumption;

  /// Whether the first step was a lowering of the profile's own.
  bool is_by_profile = false;

  /// After a failure: what the nearest way needed and the profile lacks, or else why none applied.
  std::set<std::string> lacking;
  std::string obstacle;

  explicit operator bool() const { return is_legal; }
  /// The failure, as a clause of a finding.
  [[nodiscard]] std::string why_not() const;
};

/// Finds, for a node that a profile does not take, nodes that it does. It tries the exact and
/// cheap ways first: a wider type, a lowering, a function's body, and last a narrower type. What
/// it builds is legalized in turn, and taken out again if that fails.
class Legalizer {
 public:
  struct Options {
    bool may_change_type = true;
    /// Whether the node's own operator may be among the new ones. It must not where the opset is
    /// changing.
    bool may_keep_operator = true;
    bool may_be_inexact = true;
    int max_cost = std::numeric_limits<int>::max();
  };

  Legalizer(const Profile& profile, std::span<const Lowering> lowerings);

  [[nodiscard]] const Profile& profile() const { return profile_; }

  /// Builds the results of a node, from `inputs` in place of its own. An inexact way is taken only
  /// if there is no exact one.
  Legalized legalize(Node node, const Values& inputs, Builder& builder, const Options& options);

  /// Legalizes in place those nodes, among the ones built from `mark` on, that `is_wanted` picks.
  /// It goes on after one that has no way. `roots` are the values that the caller still needs.
  Legalized legalize_built(Builder& builder, std::size_t mark, const Values& roots,
                           const std::function<bool(Node, const Objections&)>& is_wanted,
                           bool may_be_inexact);

 private:
  class Search;
  /// Cheapest first.
  const std::vector<const Lowering*>& lowerings_of(Node node);

  const Profile& profile_;
  std::span<const Lowering> lowerings_;
  std::vector<Lowering> of_profile_;
  std::unordered_map<std::string, std::vector<const Lowering*>> by_operator_;
};

}  // namespace onnx_fix
