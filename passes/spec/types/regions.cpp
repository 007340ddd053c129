#include "passes/spec/types/regions.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "lib/graph/traits.h"
#include "passes/spec/types/replace_results.h"

namespace onnx_fix::passes {
namespace {

using Changes = std::vector<Substitution::Change>;
using ChangesByNode = std::unordered_map<NodeData*, Changes>;

bool reads_only_shape(Node node) { return node.is("Shape") || node.is("Size"); }

/// Calls `visit` with each input that the changes convert.
void for_converted_inputs(Node node, const Changes& changes, const auto& visit) {
  for (const auto& change : changes) {
    for (const std::size_t position : change.binding.positions) visit(node.input(position));
  }
}

/// How a node that has no need to could join a float32 region; empty if it cannot.
Changes changes_to_join(Node node, const std::unordered_set<ValueData*>& wide,
                        const Accepts& accepts) {
  if (node.schema() == nullptr || node.fault() != nullptr || !is_exact(arithmetic_of(node))) {
    return {};
  }
  for (const Binding& binding : bindings_of(node)) {
    const bool is_fed = std::ranges::any_of(binding.positions, [&](std::size_t position) {
      return wide.contains(node.input(position).data());
    });
    if (is_fed && accepts(node, *binding.formal, DType::float32)) {
      return {{binding, DType::float32}};
    }
  }
  return {};
}

/// Adds the nodes that lie on a path from one half-precision member to another. An embedding's
/// Gather lies on none, so its table is not widened.
void join_members(const Nodes& nodes, ChangesByNode& members, const Accepts& accepts) {
  ChangesByNode candidates;
  std::unordered_set<ValueData*> wide;
  for (const Node node : nodes) {
    if (!members.contains(node.data())) {
      auto changes = changes_to_join(node, wide, accepts);
      if (changes.empty()) continue;
      candidates.emplace(node.data(), std::move(changes));
    }
    for (const Value output : node.outputs()) {
      if (is_half(output.dtype())) wide.insert(output.data());
    }
  }

  std::unordered_set<ValueData*> wanted;
  const auto is_wanted = [&](Value value) { return wanted.contains(value.data()); };
  for (const Node node : std::views::reverse(nodes)) {
    if (const auto candidate = candidates.find(node.data()); candidate != candidates.end()) {
      // One whose result is no float, such as Shape, spares a Cast by reading the wide value.
      const bool ends_here =
          !is_half(node.output().dtype()) && !has_trait(node, Trait::discontinuous);
      if (ends_here || std::ranges::any_of(node.outputs(), is_wanted)) {
        members.insert(candidates.extract(candidate));
      }
    }
    const auto member = members.find(node.data());
    if (member == members.end() || reads_only_shape(node)) continue;
    for_converted_inputs(node, member->second, [&](Value input) { wanted.insert(input.data()); });
  }
  // A Shape whose source did not join after all has nothing to spare.
  for (const Node node : nodes) {
    if (reads_only_shape(node) && !members.contains(node.input(0).producer().data()) &&
        !find_substitution(node, accepts)) {
      members.erase(node.data());
    }
  }
}

class RegionBuilder {
 public:
  explicit RegionBuilder(Rewriter& rw) : rw_(rw) {}

  void rebuild(Node node, const Changes& changes) {
    rw_.move_to(node);
    Values inputs = node.inputs();
    for (Value& input : inputs) input = in_own_type(input);
    Attrs attrs;
    bool is_rounded = is_exact(arithmetic_of(node));
    for (const auto& [binding, to] : changes) {
      if (binding.positions.empty()) attrs.push_back(attribute_for_type(node, to));
      for (const std::size_t position : binding.positions) {
        const Value input = node.input(position);
        const auto result = results_.find(input.data());
        if (result != results_.end() && can_read_directly(node, input, result->second, to)) {
          inputs[position] = result->second.computed;
          is_rounded = is_rounded && result->second.is_rounded;
        } else {
          inputs[position] = converted(input, to, node.graph());
        }
      }
    }

    const Node copy = rw_.copy(node, inputs, attrs).producer();
    Values restored;
    for (const Value old : node.outputs()) {
      const Value computed = copy.output(restored.size());
      restored.push_back(cast_back(computed, old.dtype()));
      if (old) results_.emplace(old.data(), Result{computed, restored.back(), is_rounded});
    }
    replace_results(rw_, node, copy, restored);
  }

 private:
  struct Result {
    Value computed;
    Value restored;   // in the old value's type; dropped if nothing reads it
    bool is_rounded;  // whether the two hold the same numbers
  };

  /// A float may skip its rounding, unless the reader would magnify that: `x == max(x)` holds for
  /// no element if only one side was rounded. An integer must wrap.
  static bool can_read_directly(Node reader, Value input, const Result& result, DType to) {
    if (result.computed.dtype() != to) return false;
    return result.is_rounded ||
           (is_float(input.dtype()) && !has_trait(reader, Trait::discontinuous));
  }

  [[nodiscard]] Value in_own_type(Value value) const {
    const auto result = results_.find(value.data());
    return result != results_.end() ? result->second.restored : value;
  }

  Value converted(Value value, DType to, Graph graph) {
    Value& cast = casts_[{graph.data(), value.data(), to}];
    if (!cast) cast = rw_.cast(in_own_type(value), to);
    return cast;
  }

  Value cast_back(Value computed, DType to) {
    if (to == DType::unknown) return computed;
    // A float beyond a narrow integer's range has no defined Cast; through int64 it wraps.
    const bool may_overflow = is_float(computed.dtype()) && is_integer(to) && bit_width(to) < 64;
    return rw_.cast(may_overflow ? rw_.cast(computed, DType::int64) : computed, to);
  }

  Rewriter& rw_;
  std::unordered_map<ValueData*, Result> results_;
  std::map<std::tuple<GraphData*, ValueData*, DType>, Value> casts_;
};

}  // namespace

std::size_t compute_in_substitutes(Rewriter& rw, const std::vector<Substitution>& substitutions,
                                   const Accepts& accepts) {
  // One for all graphs, since a subgraph may read what a region outside it computes.
  RegionBuilder builder(rw);
  std::size_t changed = 0;
  for (auto next = substitutions.begin(); next != substitutions.end();) {
    const Graph graph = next->node.graph();
    ChangesByNode members;
    for (; next != substitutions.end() && next->node.graph() == graph; ++next) {
      members.emplace(next->node.data(), next->changes);
    }
    const Nodes nodes = graph.nodes();
    join_members(nodes, members, accepts);
    for (const Node node : nodes) {
      if (const auto member = members.find(node.data()); member != members.end()) {
        builder.rebuild(node, member->second);
      }
    }
    changed += members.size();
  }
  return changed;
}

}  // namespace onnx_fix::passes
