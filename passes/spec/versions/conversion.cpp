#include "passes/spec/versions/conversion.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "lib/graph/edit.h"
#include "lib/graph/versions.h"
#include "lib/rewrite/pass_manager.h"
#include "passes/spec/types/substitute.h"
#include "passes/spec/versions/neutral.h"
#include "passes/spec/versions/steps.h"
#include "passes/spec/versions/training_graphs.h"

namespace onnx_fix::passes::versions {
namespace {

const Step& classified_step(std::string_view op, int version) {
  const Step* step = find_step(op, version);
  require(step != nullptr,
          fmt::format("onnx-fix does not convert its change in opset {}", version));
  return *step;
}

void raise_draft(Draft& draft, int source, int target) {
  const auto op = draft.node().op();
  for (int version = source + 1; version <= target && draft.results().empty(); ++version) {
    const Schema* schema = find_schema(op, version);
    if (!schema || schema->since_version != version || !find_schema(op, version - 1)) continue;
    if (const auto up = classified_step(op, version).up) up(draft);
    // In a function, an attribute that no call passes counts as absent.
    for (const std::string& name : draft.attr_names()) {
      if (!schema->attribute(name) && !draft.has_attr(name)) draft.remove_attr(name);
    }
  }
}

void drop_additions(Draft& draft, const Schema& newer, const Schema& older) {
  const Node node = draft.node();
  for (const std::string& name : draft.attr_names()) {
    if (!newer.attribute(name) || older.attribute(name)) continue;
    const auto value = draft.attr(name);
    if (!value || is_neutral(node, name, *value)) {
      draft.remove_attr(name);
    } else {
      // A later rule spells out the scatter reductions that an opset lacks.
      require(name == "reduction", fmt::format("its {} needs opset {}", name, newer.since_version));
    }
  }
  for (std::size_t i = 0; i < draft.inputs().size(); ++i) {
    if (!newer.input(i) || older.input(i)) continue;
    require(!draft.input(i),
            fmt::format("its input {} needs opset {}", newer.input(i)->name, newer.since_version));
    draft.drop_inputs_from(i);
  }
}

void lower_draft(Draft& draft, int source, int target) {
  const auto op = draft.node().op();
  const Schema* schema = find_schema(op, source);
  const Schema* wanted = find_schema(op, target);
  if (schema && (!wanted || wanted->deprecated)) {
    const auto expand = find_expansion(op);
    require(expand != nullptr, "that opset does not have the operator");
    expand(draft);
    return;
  }
  while (schema && schema->since_version > target) {
    if (const auto down = classified_step(op, schema->since_version).down) down(draft);
    if (!draft.results().empty()) return;
    const Schema* older = find_schema(op, schema->since_version - 1);
    drop_additions(draft, *schema, *older);
    schema = older;
  }
}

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

  /// Takes nodes after those that they read from.
  void convert(Node node, int source) {
    const Schema* wanted = find_schema(node.op(), target_);
    if (!node.domain().empty() || wanted == find_schema(node.op(), source)) return;
    require(!node.fault() || node.fault()->kind != Fault::Kind::undefined_input,
            "one of its inputs is not defined");

    // Nodes of one repair would keep reading a value that the same repair replaces.
    Values inputs = node.inputs();
    for (Value& input : inputs) {
      if (const auto found = replaced_.find(input.data()); found != replaced_.end()) {
        input = found->second;
      }
    }
    rw_.move_to(node);
    Draft draft(node, inputs, rw_);
    (source < target_ ? raise_draft : lower_draft)(draft, source, target_);

    if (draft.results().empty()) check_types(draft, *wanted);
    for (const Node built : draft.invalid_nodes()) {
      const auto is_widened = [&](Value input) { return is_widened_later(built, input.dtype()); };
      require(built.fault()->kind == Fault::Kind::type &&
                  std::ranges::any_of(built.inputs(), is_widened),
              describe_invalid(built));
    }
    for (std::size_t i = 0; i < draft.results().size(); ++i) {
      if (node.output(i) && draft.results()[i])
        replaced_[node.output(i).data()] = draft.results()[i];
    }
    if (draft.apply()) ++rewritten_;
    if (!doubted_ && !draft.assumption().empty()) {
      doubted_ = node;
      assumption_ = draft.assumption();
    }
  }

  [[nodiscard]] Outcome outcome(std::string_view reason) const {
    if (doubted_) {
      return fixed("{}; at opset {} this node is the same only if {}", reason, target_, assumption_)
          .at(doubted_)
          .unsafe();
    }
    if (rewritten_ == 0) return fixed("{}", reason);
    return fixed("{}; {} {} another form there", reason, rewritten_,
                 rewritten_ == 1 ? "node has" : "nodes have");
  }

 private:
  /// Refuses the types that were right before, and are not at the wanted opset.
  void check_types(const Draft& draft, const Schema& wanted) const {
    const Node node = draft.node();
    const Schema* before = node.schema();
    if (!before || (node.fault() && node.fault()->kind == Fault::Kind::type)) return;
    std::map<std::string_view, DType> bound;
    const auto check = [&](Value value, const Schema::Formal* was, const Schema::Formal* now) {
      if (!value || !now || value.type().kind == Type::Kind::other) return;
      if (value.dtype() == DType::unknown) {
        if (was) check_unknown_type(*was, *now);
        return;
      }
      require(now->allows(value.dtype()) || is_widened_later(node, value.dtype()),
              fmt::format("its {} cannot be {} there", now->name, value.dtype()));
      const DType first = bound.try_emplace(now->type_parameter, value.dtype()).first->second;
      require(!now->homogeneous || first == value.dtype(),
              fmt::format("it cannot mix {} and {} there", first, value.dtype()));
    };
    for (std::size_t i = 0; i < draft.inputs().size(); ++i) {
      check(draft.input(i), before->input(i), wanted.input(i));
    }
    for (std::size_t i = 0; i < node.outputs().size(); ++i) {
      check(node.output(i), before->output(i), wanted.output(i));
    }
  }

  /// bfloat16 Conv may go below opset 22 if the target has it computed in float32 anyway.
  [[nodiscard]] bool is_widened_later(Node node, DType dtype) const {
    return is_half(dtype) && rw_.settings().target == Target::onnxruntime &&
           is_selected({.name = "kernel-missing"}, rw_.settings()) && !node.inputs().empty() &&
           can_be_retyped(node) && find_schema("Cast", target_)->input(0)->allows(dtype);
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
  int rewritten_ = 0;
  Node doubted_;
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
  if (work.empty()) return no_match();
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
        const auto text = fmt::format("{}, but this node cannot go to opset {}: {}", reason, target,
                                      obstacle.what());
        const bool calls_hide_it =
            edit::unresolved_reads(model) != unresolved || !node.input(0).rank();
        return (graph.root().is_function() && calls_hide_it ? needs_types("{}", text)
                                                            : cannot_fix("{}", text))
            .at(node);
      }
    }
    if (graph == graph.root()) rw.set_import(graph, "", target);
  }
  return conversion.outcome(reason);
}

}  // namespace onnx_fix::passes::versions
