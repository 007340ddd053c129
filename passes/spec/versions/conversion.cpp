#include "passes/spec/versions/conversion.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>

#include "lib/graph/edit.h"
#include "lib/graph/versions.h"
#include "passes/spec/versions/stepping.h"
#include "passes/spec/versions/training_graphs.h"

namespace onnx_fix::passes::versions {
namespace {

class Conversion {
 public:
  Conversion(Model& model, Rewriter& rw, int target) : rw_(rw), target_(target) {
    for (const Graph graph : model.graphs()) {
      for (const Value value : graph.inputs()) dtypes_in_model_.insert(value.dtype());
      for (const Node node : graph.nodes()) {
        for (const Value value : node.inputs()) dtypes_in_model_.insert(value.dtype());
        for (const Value value : node.outputs()) dtypes_in_model_.insert(value.dtype());
      }
    }
  }

  /// Nodes must be passed in topological order. Throws an Obstacle.
  void convert(Node node, int source) {
    const Schema* wanted = find_schema(node.op(), target_);
    if (!node.domain().empty() || wanted == find_schema(node.op(), source)) return;
    if (node.schema() == nullptr) {
      // It is newer than its opset. The legalizer handles it, unless this conversion makes it
      // valid.
      const Schema* later = later_schema(node);
      if (later == nullptr || later->since_version > target_) return;
      source = later->since_version;
    }
    require_readable(node, wanted);
    // An overwrite that is older than sums may have lost one, which the new opset would hide.
    if (node.is("ScatterElements") && source < 16 && node.role() == Role::original)
      edit::assume_role(node, Role::rewritten);

    // Nodes of one repair would keep reading a value that the same repair replaces.
    Values inputs = node.inputs();
    for (Value& input : inputs) {
      if (const auto found = replaced_.find(input.data()); found != replaced_.end())
        input = found->second;
    }
    const std::size_t mark = rw_.built().size();
    try {
      finish(stepped(node, inputs, source, mark));
    } catch (const Obstacle& obstacle) {
      rw_.roll_back(mark);
      finish(lowered(node, inputs, wanted != nullptr ? obstacle.what() : ""));
    }
  }

  [[nodiscard]] Outcome outcome(std::string_view reason) const {
    if (conditional_node_) {
      return fixed("{}; at opset {} this node is the same only if {}", reason, target_, assumption_)
          .at(conditional_node_)
          .unsafe();
    }
    if (rewritten_ == 0) return fixed("{}", reason);
    return fixed("{}; rewrote {} for opset {}", reason, count_nodes(rewritten_), target_);
  }

 private:
  /// If the node does not fit its schema, its meaning is not known, and it cannot be converted.
  static void require_readable(Node node, const Schema* wanted) {
    require(!node.fault() || node.fault()->kind != Fault::Kind::undefined_input,
            "one of its inputs is not defined");
    for (const std::string& name :
         node.schema() != nullptr ? node.attr_names() : std::vector<std::string>{}) {
      const bool is_defined = node.schema()->attribute(name) != nullptr ||
                              (wanted != nullptr && wanted->attribute(name) != nullptr);
      const bool is_reduction = name == "reduction" && node.op().starts_with("Scatter");
      require(is_defined || is_reduction || name.starts_with("__"),
              fmt::format("its definition has no attribute {}", name));
    }
  }

  Draft stepped(Node node, const Values& inputs, int source, std::size_t mark) {
    rw_.move_to(node);
    Draft draft(node, inputs, rw_);
    step_between(draft, source, target_);
    if (draft.results().empty() && !fits_in_place(draft)) draft.build();
    if (rw_.built().size() == mark) return draft;

    const Legalized valid =
        rw_.make_valid(mark, draft.results().empty() ? draft.inputs() : draft.results());
    require(valid.is_legal, valid.why_not());
    if (!valid.assumption.empty()) draft.assume(valid.assumption);
    for (const Node built : std::span(rw_.built()).subspan(mark)) {
      if (edit::is_removed(built) || built.fault() == nullptr ||
          (node.fault() != nullptr && built.op() == node.op()))
        continue;
      throw Obstacle(fmt::format("the {} that it needs there is invalid: {}", built.op(),
                                 built.fault()->message));
    }
    return draft;
  }

  /// Writes the node in other operators. `obstacle` is why it could not keep its own.
  Draft lowered(Node node, const Values& inputs, const std::string& obstacle) {
    const RuleContext& context = rw_.context();
    const bool is_withdrawn = node.schema() != nullptr && node.schema()->deprecated;
    require(!is_withdrawn, obstacle.empty() ? "its definition is withdrawn" : obstacle);
    Legalizer::Options options{
        .may_change_type = false, .may_keep_operator = false, .may_be_inexact = false};
    Legalized legalized = context.target->legalize(node, inputs, rw_, options);
    options.may_be_inexact = true;
    if (!legalized) legalized = context.specification->legalize(node, inputs, rw_, options);
    require(legalized.is_legal,
            obstacle.empty() ? "that opset does not have the operator, and " + legalized.why_not()
                             : obstacle);

    Draft draft(node, inputs, rw_);
    draft.replace_with(legalized.results);
    draft.assume(legalized.assumption);
    return draft;
  }

  void finish(const Draft& draft) {
    const Node node = draft.node();
    for (std::size_t i = 0; i < draft.results().size(); ++i) {
      if (node.output(i) && draft.results()[i])
        replaced_[node.output(i).data()] = rw_.resolved(draft.results()[i]);
    }
    if (apply(draft, rw_)) ++rewritten_;
    if (!conditional_node_ && !draft.assumption().empty()) {
      conditional_node_ = node;
      assumption_ = draft.assumption();
    }
  }

  /// Whether the node's types are valid at the wanted opset too, so that it can stay in place.
  [[nodiscard]] bool fits_in_place(const Draft& draft) const {
    const Node node = draft.node();
    const Schema* before = node.schema();
    const Schema* wanted = find_schema(node.op(), target_);
    if (!before || !wanted || node.fault()) return true;
    const bool is_lowered = wanted->since_version < before->since_version;
    if (is_lowered && node.op().starts_with("Scatter") &&
        draft.get_string("reduction", "none") != "none")
      return false;

    std::map<std::string_view, DType> bound;
    const auto fits = [&](Value value, const Schema::Formal* was, const Schema::Formal* now) {
      if (!value || !now || value.type().kind == Type::Kind::other) return true;
      if (value.dtype() == DType::unknown) {
        if (was) check_unknown_type(*was, *now);
        return true;
      }
      const DType first = bound.try_emplace(now->type_parameter, value.dtype()).first->second;
      require(!now->homogeneous || first == value.dtype(),
              fmt::format("it cannot mix {} and {} there", first, value.dtype()));
      // There is no workaround for a type that Cast does not take at that opset.
      const bool is_castable = can_be_retyped(node) && !node.is("Constant") &&
                               find_schema("Cast", target_)->input(0)->allows(value.dtype()) &&
                               is_ordinary(value.dtype());
      require(now->allows(value.dtype()) || is_castable,
              fmt::format("its {} cannot be {} there", now->name, value.dtype()));
      return now->allows(value.dtype());
    };
    bool all_fit = true;
    for (std::size_t i = 0; i < draft.inputs().size(); ++i)
      all_fit &= fits(draft.input(i), before->input(i), wanted->input(i));
    for (std::size_t i = 0; i < node.outputs().size(); ++i)
      all_fit &= fits(node.output(i), before->output(i), wanted->output(i));
    return all_fit;
  }

  /// A value of unknown type is taken to have one of those that the model shows elsewhere.
  void check_unknown_type(const Schema::Formal& was, const Schema::Formal& now) const {
    for (const DType dtype : was.dtypes) {
      if (now.allows(dtype) || !dtypes_in_model_.contains(dtype)) continue;
      throw Obstacle(
          fmt::format("the type of its {} is not known, and cannot be {} there", now.name, dtype));
    }
  }

  Rewriter& rw_;
  int target_;
  std::set<DType> dtypes_in_model_;
  std::unordered_map<const ValueData*, Value> replaced_;
  std::size_t rewritten_ = 0;
  Node conditional_node_;
  std::string assumption_;
};

}  // namespace

Outcome convert_opset(Model& model, Rewriter& rw, int target, std::string_view reason) {
  std::vector<Graph> work;
  for (const Graph graph : model.graphs()) {
    if (graph.opset().value_or(target) == target) continue;
    if (graph.opset() > newest_opset() || graph.opset() < 1) {
      return cannot_fix("{}, but ONNX does not define opset {}", reason, *graph.opset());
    }
    work.push_back(graph);
  }
  if (work.empty()) return no_match("the model has that opset");
  if (target < oldest_target_opset || target > newest_opset()) {
    return cannot_fix("{}, but onnx-fix converts only to opsets {} to {}", reason,
                      oldest_target_opset, newest_opset().value_or(0));
  }

  if (const auto obstacle = training_obstacle(model, target)) {
    return cannot_fix("{}, but {}", reason, *obstacle).hint("remove training_info to convert it");
  }

  Conversion conversion(model, rw, target);
  for (const Graph graph : work) {
    const int source = graph.opset().value_or(target);
    const OpsetPreview preview(graph.root(), target);
    for (const Node node : graph.nodes()) {
      const auto unresolved = edit::unresolved_reads(model);
      try {
        conversion.convert(node, source);
        require(edit::unresolved_reads(model) == unresolved,
                "its attributes differ from call to call");
      } catch (const Obstacle& obstacle) {
        return cannot_fix("{}, but this node cannot go to opset {}: {}", reason, target,
                          obstacle.what())
            .at(node);
      }
    }
    if (graph == graph.root()) rw.set_import(graph, "", target);
  }
  return conversion.outcome(reason);
}

bool converts_exactly(Model& model, const Rewriter& rw, int opset) {
  Rewriter trial(model.main_graph(), {}, rw.rule(), rw.settings(), rw.context());
  const Outcome outcome = convert_opset(model, trial, opset, "");
  trial.discard();
  return outcome.kind == Outcome::Kind::fixed && !outcome.is_unsafe;
}

std::optional<int> first_exact_opset(Model& model, const Rewriter& rw, int least) {
  // Later ones add nothing that a conversion needs.
  constexpr int with_allowzero = 14;
  for (int opset = least; opset <= std::max(least, with_allowzero); ++opset) {
    if (converts_exactly(model, rw, opset)) return opset;
  }
  return std::nullopt;
}

}  // namespace onnx_fix::passes::versions
