#include "lib/legalize/regions.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "lib/graph/traits.h"

namespace onnx_fix {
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
  explicit RegionBuilder(Builder& builder) : builder_(builder) {}

  Retyped rebuild(Node node, const Changes& changes) {
    builder_.move_to(node);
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

    const Node copy = builder_.copy(node, inputs, attrs).producer();
    Values restored;
    for (const Value old : node.outputs()) {
      const Value computed = copy.output(restored.size());
      restored.push_back(cast_back(computed, old.dtype()));
      if (old) results_.emplace(old.data(), Result{computed, restored.back(), is_rounded});
    }
    return {node, copy, restored};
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
    if (!cast) cast = builder_.cast(in_own_type(value), to);
    return cast;
  }

  Value cast_back(Value computed, DType to) {
    if (to == DType::unknown) return computed;
    // A float beyond a narrow integer's range has no defined Cast; through int64 it wraps.
    const bool may_overflow = is_float(computed.dtype()) && is_integer(to) && bit_width(to) < 64;
    return builder_.cast(may_overflow ? builder_.cast(computed, DType::int64) : computed, to);
  }

  Builder& builder_;
  std::unordered_map<ValueData*, Result> results_;
  std::map<std::tuple<GraphData*, ValueData*, DType>, Value> casts_;
};

}  // namespace

std::vector<Retyped> build_regions(Builder& builder, const std::vector<Substitution>& substitutions,
                                   const Accepts& accepts,
                                   const std::function<Nodes(Graph)>& nodes_of) {
  std::vector<Graph> graphs;
  std::unordered_map<GraphData*, ChangesByNode> members_by_graph;
  for (const Substitution& one : substitutions) {
    ChangesByNode& members = members_by_graph[one.node.graph().data()];
    if (members.empty()) graphs.push_back(one.node.graph());
    members.emplace(one.node.data(), one.changes);
  }

  // One for all graphs, since a subgraph may read what a region outside it computes.
  RegionBuilder regions(builder);
  std::vector<Retyped> retyped;
  for (const Graph graph : graphs) {
    ChangesByNode& members = members_by_graph[graph.data()];
    const Nodes nodes = nodes_of(graph);
    join_members(nodes, members, accepts);
    for (const Node node : nodes) {
      if (const auto member = members.find(node.data()); member != members.end()) {
        retyped.push_back(regions.rebuild(node, member->second));
      }
    }
  }
  return retyped;
}

}  // namespace onnx_fix
