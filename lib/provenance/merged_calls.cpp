#include "lib/provenance/merged_calls.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <ranges>
#include <utility>

#include "lib/provenance/call_site.h"
#include "lib/provenance/fx_name.h"
#include "lib/provenance/signature.h"

namespace onnx_fix::torch {
namespace {

using Names = std::vector<std::string_view>;

/// A longer list of operands is matched by position or not at all, which keeps the time linear.
constexpr std::size_t most_names_searched = 32;

struct GraphCall {
  CallHead head;
  Nodes nodes;
  Names operands;
  /// The calls that read this one in FX, and those of them that are still in the file.
  std::size_t recorded_users = 0;
  std::size_t found_users = 0;
  const GraphCall* last_user = nullptr;
  const MergedCall* merged = nullptr;
  const GraphCall* listed_by = nullptr;

  /// If so, no no-op after it was deleted, and any other reader is a twin's.
  [[nodiscard]] bool has_all_users() const { return found_users >= recorded_users; }
};

std::size_t stated_users(std::string_view text) {
  constexpr std::string_view key = "[num_users=";
  std::size_t count = std::numeric_limits<std::size_t>::max();
  if (const auto at = text.find(key); at != std::string_view::npos)
    std::from_chars(text.data() + at + key.size(), text.data() + text.size(), count);
  return count;
}

/// Whether the names are of one function, or of two such as `scatter` and `scatter_reduce`.
bool are_related(std::string_view a, std::string_view b) {
  const auto family = [](std::string_view name) {
    return name.starts_with("scatter") ? "scatter" : name_stem(name);
  };
  return family(a) == family(b);
}

/// The name that the signature gives to the output which this use passes the value on to.
std::string_view returned_as(Use use) {
  return use.node.is("Identity") && !call_head(use.node) ? output_name(use.node.output())
                                                         : std::string_view{};
}

class TwinSearch {
 public:
  explicit TwinSearch(Graph graph) : graph_(graph) {
    for (const Node node : graph.nodes()) add(node);
    for (const GraphCall& call : calls_) {
      for (const std::string_view name : call.operands) count_user(name, &call);
    }
    if (calls_.empty()) return;
    const GraphCall output_node;
    for (const std::string_view name : output_names(graph)) count_user(name, &output_node);
  }

  std::deque<MergedCall> run() {
    std::deque<MergedCall> merged;
    for (GraphCall& call : std::views::reverse(calls_)) {
      MergedCall found{.head = call.head};
      for (const Node node : call.nodes) {
        for (const Value value : node.outputs()) {
          if (value && !node.is("Constant") && !is_read_by_own_call(value))
            find_twins(call, value, found);
        }
      }
      if (found.twin_uses.empty() && found.merged_readers.empty()) continue;
      found.nodes = call.nodes;
      // A twin that is known only by its name may be a no-op, and proves nothing further up.
      const MergedCall& kept = merged.emplace_front(std::move(found));
      if (call.has_all_users()) call.merged = &kept;
    }
    return merged;
  }

 private:
  void add(Node node) {
    const std::string_view text = call_text(node);
    const CallHead head = parse_call_head(text);
    if (!head) return;
    GraphCall*& call = by_name_[head.name];
    if (call == nullptr) {
      call = &calls_.emplace_back(GraphCall{
          .head = head, .operands = operand_names(head), .recorded_users = stated_users(text)});
    }
    call->nodes.push_back(node);
  }

  [[nodiscard]] GraphCall* named(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  [[nodiscard]] GraphCall* call_of(Node node) const {
    return node.graph() == graph_ ? named(call_head(node).name) : nullptr;
  }

  void count_user(std::string_view name, const GraphCall* user) {
    GraphCall* call = named(name);
    if (call != nullptr && std::exchange(call->last_user, user) != user) ++call->found_users;
  }

  /// Whether the name is of a call that has no nodes of its own, and so may stand for `value`.
  [[nodiscard]] bool may_stand_for(std::string_view name, Value value) const {
    if (named(name) != nullptr || placeholder_named(graph_, name)) return false;
    const Value other = graph_.find(name);
    return !other || other == value || other.is_graph_output();
  }

  /// The names among which the reader's record has its name for this input.
  [[nodiscard]] Names names_at(Use use, Value value, std::string_view own) const {
    if (const auto name = returned_as(use); !name.empty()) return {name};
    const GraphCall* reader = call_of(use.node);
    if (reader == nullptr) return {own};
    const Names& operands = reader->operands;
    const auto fits = [&](std::string_view name) {
      return name == own || may_stand_for(name, value);
    };
    const bool is_in_order = reader->nodes.size() == 1 && !operands.empty() &&
                             use.node.input(operands.size() - 1) &&
                             !use.node.input(operands.size()) && use.position < operands.size() &&
                             !reader->head.is("aten.rsub") && !reader->head.is("aten.addmm") &&
                             !reader->head.is("aten.masked_fill");
    if (is_in_order && fits(operands[use.position])) return {operands[use.position]};
    if (operands.size() > most_names_searched) return {own};
    Names names = operands;
    std::erase_if(names, [&](std::string_view name) { return !fits(name); });
    const auto is_related = [&](std::string_view name) { return are_related(name, own); };
    if (std::ranges::any_of(names, is_related))
      std::erase_if(names, [&](std::string_view name) { return !is_related(name); });
    return names;
  }

  /// A member of a tuple is named after the getitem that picks it, and the first is the call's own.
  [[nodiscard]] std::string_view own_name(const GraphCall& call, Value value) const {
    if (call.found_users > 0) return call.head.name;
    Names names{output_name(value)};
    for (const Use& use : value.uses()) {
      for (const auto name : names_at(use, value, "getitem")) {
        if (call_of(use.node) != nullptr || !returned_as(use).empty()) names.push_back(name);
      }
    }
    std::erase_if(names, [](std::string_view name) { return name_stem(name) != "getitem"; });
    if (names.empty()) return call.head.name;
    return std::ranges::min(names, {},
                            [](std::string_view name) { return std::pair(name.size(), name); });
  }

  void find_twins(const GraphCall& call, Value value, MergedCall& found) const {
    const std::string_view own = own_name(call, value);
    const auto is_twin = [&](std::string_view name) {
      if (names_conversion(name) && !value.producer().is("Cast")) return false;
      return !name.empty() && name != own && (call.has_all_users() || are_related(name, own));
    };
    if (is_twin(output_name(value))) found.twin_uses.push_back({value, {}, output_name(value)});
    for (const Use& use : value.uses()) {
      const Names names = names_at(use, value, own);
      const bool names_own = std::ranges::find(names, own) != names.end();
      if (const auto twin = std::ranges::find_if(names, is_twin); twin != names.end())
        found.twin_uses.push_back({value, use, *twin, names_own});
      GraphCall* reader = call_of(use.node);
      if (names_own && call.has_all_users() && reader != nullptr && reader->merged != nullptr &&
          std::exchange(reader->listed_by, &call) != &call) {
        found.merged_readers.push_back(reader->merged);
      }
    }
  }

  Graph graph_;
  std::deque<GraphCall> calls_;
  std::unordered_map<std::string_view, GraphCall*> by_name_;
};

}  // namespace

MergedCalls::MergedCalls(const Model& model) {
  for (const Graph graph : model.graphs()) {
    for (const MergedCall& call : by_graph_[graph.data()] = TwinSearch(graph).run())
      by_last_node_.emplace(call.nodes.back().data(), &call);
  }
}

std::vector<const MergedCall*> MergedCalls::in(Graph graph) const {
  std::vector<const MergedCall*> calls;
  if (const auto found = by_graph_.find(graph.data()); found != by_graph_.end()) {
    for (const MergedCall& call : found->second) calls.push_back(&call);
  }
  return calls;
}

const MergedCall* MergedCalls::ending_at(Node node) const {
  const auto found = by_last_node_.find(node.data());
  return found == by_last_node_.end() ? nullptr : found->second;
}

std::vector<Use> uses_as(Value initializer, std::string_view stem) {
  std::vector<Use> uses = initializer.uses();
  std::erase_if(uses, [&](const Use& use) {
    const CallHead head = call_head(use.node);
    return head && std::ranges::none_of(operand_names(head), [&](std::string_view name) {
             return name_stem(name) == stem || names_conversion(name);
           });
  });
  return uses;
}

bool is_read_as(Value value, std::string_view stem) {
  const auto has_stem = [&](std::string_view name) { return name_stem(name) == stem; };
  return has_stem(output_name(value)) || std::ranges::any_of(value.uses(), [&](const Use& use) {
           return has_stem(returned_as(use)) ||
                  std::ranges::any_of(operand_names(call_head(use.node)), has_stem);
         });
}

}  // namespace onnx_fix::torch
