#include "lib/rewrite/retype.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "lib/graph/graph.h"
#include "lib/provenance/call_site.h"
#include "lib/provenance/fx_name.h"
#include "lib/provenance/output_call.h"
#include "lib/provenance/signature.h"
#include "lib/rewrite/type_flow.h"

namespace onnx_fix {
namespace {

void collect_fx_operands(const torch::Argument& argument, std::vector<std::string>& names) {
  if (argument.kind == torch::Argument::Kind::value) names.push_back(argument.text);
  for (const torch::Argument& item : argument.items) collect_fx_operands(item, names);
}

std::vector<std::string> fx_operands(const torch::Call& call) {
  std::vector<std::string> names;
  for (const torch::Argument& argument : call.args) collect_fx_operands(argument, names);
  for (const auto& keyword : call.kwargs) collect_fx_operands(keyword.second, names);
  return names;
}

std::size_t output_position(Value output) {
  const Values outputs = output.graph().outputs();
  return static_cast<std::size_t>(std::ranges::find(outputs, output) - outputs.begin());
}

/// What an output of a subgraph or function is outside it. Empty for a value that a loop carries,
/// whose type is also that of the loop's input.
Values outer_values(Value output) {
  const Graph graph = output.graph();
  const Node owner = graph.owner();
  const std::size_t position = output_position(output);
  if (owner.is("If")) return {owner.output(position)};
  if (owner.is("Loop") && position + 1 >= graph.inputs().size())
    return {owner.output(position - 1)};
  if (owner.is("Scan") &&
      std::cmp_greater_equal(
          position, std::ssize(graph.inputs()) - owner.int_attr("num_scan_inputs").value_or(0))) {
    return {owner.output(position)};
  }
  Values results;
  for (const Node call : calls_of(graph)) results.push_back(call.output(position));
  return results;
}

/// First finds every value whose type changes, then edits. Nodes stay in place, so that they keep
/// their identity for later rules, and the commit infers their new types.
class Retyping {
 public:
  Retyping(Rewriter& rw, Value old, Value with)
      : rw_(rw), old_(old), with_(with), from_(old.dtype()), to_(with.dtype()) {}

  Node run() {
    change(old_);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows
    for (std::size_t next = 0; next < changed_.size() && !obstacle_; ++next) spread(changed_[next]);
    if (obstacle_) return obstacle_;

    for (const Use use : carried_) match_operand(use);
    for (const Value value : changed_) reconnect(value);
    for (const Value output : other_branches_) {
      if (is_changed(output) || output.dtype() == to_) continue;
      build_beside(output);
      replace_output(rw_, output, rw_.cast(output, to_));
    }
    return {};
  }

 private:
  enum class Expected : std::uint8_t { new_type, old_type, unrecorded, ambiguous };

  [[nodiscard]] bool is_changed(Value value) const { return is_changed_.contains(value.data()); }
  [[nodiscard]] bool is_carried(Use use) const {
    return is_carried_.contains({use.node.data(), use.position});
  }

  [[nodiscard]] std::vector<Use> consumers(Value value) const {
    std::vector<Use> uses = value.uses();
    std::erase_if(uses, [&](Use use) { return use.node == with_.producer(); });
    return uses;
  }

  void change(Value value) {
    if (value && is_changed_.insert(value.data()).second) changed_.push_back(value);
  }

  void carry(Use use) {
    if (is_carried_.emplace(use.node.data(), use.position).second) carried_.push_back(use);
  }

  void spread(Value value) {
    for (const Use use : consumers(value)) {
      if (is_carried(use) || !takes_new_type(use, value)) continue;
      carry(use);
      for (const Use peer : tied_inputs(use)) carry(peer);
      for (const Value output : tied_outputs(use)) change(output);
    }
    if (!value.is_graph_output() || !output_takes_new_type(value)) return;
    retyped_outputs_.insert(value.data());
    for (const Value outer : outer_values(value)) {
      if (outer.dtype() != to_) change(outer);
    }
    const Node owner = value.graph().owner();
    if (!owner.is("If")) return;
    // An If has one type for both branches.
    const std::size_t position = output_position(value);
    for (const Graph branch : owner.subgraphs()) {
      const Values outputs = branch.outputs();
      if (branch != value.graph() && position < outputs.size()) {
        other_branches_.push_back(outputs[position]);
      }
    }
  }

  [[nodiscard]] bool takes_new_type(Use use, Value value) {
    if (use.node.is("Cast") || use.node.is("Shape") || use.node.is("Size")) return true;
    Values peers;
    for (const Use peer : tied_inputs(use)) peers.push_back(peer.node.input(peer.position));
    const auto has_new_type = [&](Value peer) { return peer.dtype() == to_; };
    const Expected expected = std::ranges::any_of(peers, has_new_type)
                                  ? Expected::new_type
                                  : recorded_expectation(use.node, value);
    if (expected == Expected::old_type) return false;
    if (expected == Expected::unrecorded && !std::ranges::all_of(peers, [&](Value peer) {
          return is_changed(peer) || is_free_of_data(peer) || before_cast(peer).dtype() == to_;
        })) {
      return false;
    }
    // A constant that was folded to the old, integer type may have lost its fraction.
    const bool truncated = !is_float(from_) && std::ranges::any_of(peers, [&](Value peer) {
      return peer.dtype() == from_ && is_free_of_data(peer);
    });
    if (expected != Expected::ambiguous && !truncated && can_take_new_type(use)) return true;
    if (expected != Expected::unrecorded) obstacle_ = use.node;
    return false;
  }

  [[nodiscard]] bool can_take_new_type(Use use) const {
    const Schema* schema = use.node.schema();
    const Schema::Formal* formal = schema != nullptr ? schema->input(use.position) : nullptr;
    // Subgraphs and sequences depend on the type in ways that a definition does not state.
    return formal != nullptr && formal->allows(to_) && use.node.subgraphs().empty() &&
           std::ranges::none_of(use.node.outputs(), [](Value output) {
             return output.type().kind == Type::Kind::other;
           });
  }

  [[nodiscard]] Expected recorded_expectation(Node consumer, Value value) const {
    const auto call = torch::recorded_call(consumer);
    if (!call) return Expected::unrecorded;
    if (torch::same_call(consumer, value.producer())) return Expected::new_type;
    const std::string_view own = torch::call_head(value.producer()).name;
    const Values inputs = consumer.inputs();
    Expected expected =
        Expected::new_type;  // what else was deleted in between is a clone, a view or the like
    for (const std::string& name : fx_operands(*call)) {
      if (name == own) return Expected::new_type;
      if (std::ranges::any_of(inputs, [&](Value input) {
            return input != value && torch::has_fx_name(input, name);
          })) {
        continue;
      }
      if (torch::names_conversion(name)) expected = Expected::old_type;
      if (expected == Expected::new_type && is_twin(value, name)) expected = Expected::ambiguous;
    }
    return expected;
  }

  /// Whether `name` is another call that an optimizer merged into the faulty one. The two had the
  /// same nodes, but the other may have asked for any type.
  [[nodiscard]] bool is_twin(Value value, std::string_view name) const {
    const Node source = torch::node_of_call(value);
    const std::string_view own = torch::call_head(source).name;
    return torch::same_call(source, old_.producer()) && name != own &&
           torch::name_stem(name) == torch::name_stem(own);
  }

  [[nodiscard]] bool output_takes_new_type(Value output) {
    const Graph graph = output.graph();
    if (const auto declared = output.declared_type(); declared && declared->dtype == to_) {
      return true;
    }
    if (!graph.is_main() && outer_values(output).empty()) return false;
    const std::string_view recorded = torch::output_name(output);
    if (!recorded.empty() && is_twin(output, recorded)) obstacle_ = output.producer();
    const std::string_view name = recorded.empty() ? output.name() : recorded;
    return !torch::names_conversion(name);
  }

  /// Whether the value follows from weights and shapes alone, as the scale of an attention does.
  static bool is_free_of_data(Value value) {
    constexpr std::size_t max_values = 64;
    Values sources{value};
    for (std::size_t next = 0; next < sources.size(); ++next) {
      const Node producer = sources[next].producer();
      if (!sources[next] || sources[next].is_stored_constant() || producer.is("Shape")) continue;
      if (!producer || !producer.subgraphs().empty() || sources.size() > max_values) return false;
      for (const Value input : producer.inputs()) sources.push_back(input);
    }
    return true;
  }

  static Value before_cast(Value value) {
    return value.producer().is("Cast") ? value.producer().input(0) : value;
  }

  void build_beside(Value value) {
    if (const Node producer = value.producer()) {
      rw_.move_to(producer);
    } else {
      rw_.move_to(value.graph());
    }
  }

  void match_operand(Use use) {
    const Value operand = use.node.input(use.position);
    if (is_changed(operand) || operand.dtype() == to_) return;
    // A Cast that only served to match the wrong type is skipped, not followed by another.
    const Value source = before_cast(operand);
    const bool skip = !is_changed(source) &&
                      (source.dtype() == to_ || torch::same_call(operand.producer(), use.node));
    rw_.move_to(use.node);
    rw_.set_input(use.node, use.position, rw_.cast(skip ? source : operand, to_));
  }

  void reconnect(Value value) {
    const Value now = value == old_ ? with_ : value;
    const std::vector<Use> uses = consumers(value);
    const bool output_stays = value.is_graph_output() && !retyped_outputs_.contains(value.data());
    Value back;
    if (output_stays || !std::ranges::all_of(uses, [&](Use use) { return is_carried(use); })) {
      build_beside(value);
      // Not `cast`: until the commit, `now` may still appear to have the old type.
      back = rw_.op("Cast", {now}, {{"to", static_cast<std::int64_t>(from_)}});
    }
    const Value replacement = output_stays ? back : now;
    if (replacement != value) rw_.replace(value, replacement);
    for (const Use use : uses) {
      const Value wanted = is_carried(use) ? now : back;
      if (wanted == replacement) continue;
      if (wanted == value) {
        rw_.keep_reading(use, value);
      } else {
        rw_.set_input(use.node, use.position, wanted);
      }
    }
  }

  Rewriter& rw_;
  Value old_;
  Value with_;
  DType from_;
  DType to_;
  Values changed_;
  std::unordered_set<const ValueData*> is_changed_;
  std::vector<Use> carried_;  // the inputs that get the new type
  std::set<std::pair<const NodeData*, std::size_t>> is_carried_;
  std::unordered_set<const ValueData*> retyped_outputs_;
  Values other_branches_;
  Node obstacle_;
};

}  // namespace

Node retype(Rewriter& rw, Value old, Value with) {
  if (old.dtype() != with.dtype()) return Retyping(rw, old, with).run();
  rw.replace(old, with);
  return {};
}

void replace_output(Rewriter& rw, Value output, Value with) {
  rw.replace(output, with);
  for (const Use use : output.uses()) rw.keep_reading(use, output);
}

}  // namespace onnx_fix
