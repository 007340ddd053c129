// Editing the number in opset_import makes some nodes invalid, and silently changes what others
// mean. Repairing only the first kind would give a model that loads and is wrong.
//   opset 13: Softmax(Unsqueeze<axes>(x))  ->  the Softmax that opset 12 defines, written for 13

#include "passes/rule.h"

#include "lib/graph/versions.h"
#include "passes/spec/structure/domains.h"
#include "passes/spec/versions/conversion.h"
#include "passes/spec/versions/fits.h"
#include "passes/spec/versions/steps.h"

namespace onnx_fix::passes::opset_relabelled {
namespace {

using namespace versions;

/// An opset at which a node can stay valid and get another meaning.
struct SilentChange {
  std::string_view op;
  int version;
  bool (*alters)(Node);
};

bool softmax_is_altered(Node node) {
  const auto axis = node.int_attr("axis");
  const Value x = node.input(0);
  if (axis) return !is_innermost_axis(x, *axis);
  // The default moved from 1 to -1, so only the axes between them matter.
  if (!x.rank()) return true;
  for (std::int64_t between = 1; between < *x.rank() - 1; ++between) {
    if (x.dim(between) != 1) return true;
  }
  return false;
}

constexpr auto silent_changes = std::to_array<SilentChange>({
    {"Hardmax", 13, softmax_is_altered},
    {"LogSoftmax", 13, softmax_is_altered},
    {"Softmax", 13, softmax_is_altered},
    {"RoiAlign", 16, [](Node node) { return !node.has_attr("coordinate_transformation_mode"); }},
    {"DFT", 20,
     [](Node node) {
       return !node.has_attr("axis") && !node.input(2) && node.input(0).rank() != 3;
     }},
    {"HammingWindow", 29, [](Node node) { return !node.has_attr("alpha"); }},
});

bool has_foreign_form(Node node) {
  const Fault* fault = node.fault();
  return fault != nullptr &&
         (fault->kind == Fault::Kind::signature || fault->kind == Fault::Kind::unknown_operator);
}

/// The nearest opset at which every node is valid. Nodes of mixed origin have none.
std::optional<int> written_opset(const Nodes& nodes, int declared) {
  std::optional<int> nearest;
  for (int opset = 1; opset <= newest_opset(); ++opset) {
    if (nearest && std::abs(*nearest - declared) <= std::abs(opset - declared)) break;
    const auto is_valid = [&](Node node) { return fits(node, find_schema(node.op(), opset)); };
    if (std::ranges::all_of(nodes, is_valid)) nearest = opset;
  }
  return nearest;
}

using Replacements = std::unordered_map<const ValueData*, Value>;

Values inputs_after(const Replacements& replaced, Node node) {
  Values inputs = node.inputs();
  for (Value& input : inputs) {
    if (const auto found = replaced.find(input.data()); found != replaced.end()) {
      input = found->second;
    }
  }
  return inputs;
}

/// Temporary copies of the nodes at another opset. They have the shapes that an invalid node hides
/// from the nodes after it.
class Retyping {
 public:
  Retyping(Graph root, int opset, const Settings& settings) : scratch_(root, {}, {}, settings) {
    const OpsetPreview preview(root, opset);
    for (const Node node : structure::nodes_of_domain(root, "")) {
      if (!node.subgraphs().empty() || node.is("Constant") || !node.output()) continue;
      scratch_.move_to(node);
      const Node copy = scratch_.copy(node, inputs_after(copies_, node)).producer();
      for (std::size_t i = 0; i < node.outputs().size(); ++i) {
        if (node.output(i)) copies_[node.output(i).data()] = copy.output(i);
      }
    }
  }
  Retyping(const Retyping&) = delete;
  Retyping& operator=(const Retyping&) = delete;
  ~Retyping() { scratch_.discard(); }

  /// Null for a node that was not copied.
  [[nodiscard]] Node copy_of(Node node) const {
    const auto found = copies_.find(node.output().data());
    return found == copies_.end() ? Node{} : found->second.producer();
  }

 private:
  Rewriter scratch_;
  Replacements copies_;
};

Value rebuild(const Draft& draft) {
  Attrs attrs;
  for (const std::string& name : draft.attr_names()) {
    if (auto value = draft.attr(name)) attrs.push_back({name, *std::move(value)});
  }
  return draft.rw().op(draft.node().op(), draft.inputs(), attrs);
}

/// The step that gives the node back the meaning that it had; null if it still has that meaning.
StepFunction restoring_step(Node node, int written, int declared) {
  const auto change = std::ranges::find(silent_changes, node.op(), &SilentChange::op);
  if (change == silent_changes.end() ||
      (written < change->version) == (declared < change->version) || !change->alters(node)) {
    return nullptr;
  }
  const Step* step = find_step(node.op(), change->version);
  return written < declared ? step->up : step->down;
}

Outcome repair(Graph root, Rewriter& rw) {
  const auto may_change = [&](const SilentChange& change) {
    return root.model().may_hold(change.op);
  };
  if (root.owner() || std::ranges::none_of(silent_changes, may_change)) {
    return no_match("no operator here changes its meaning with the opset");
  }
  const Nodes nodes = structure::nodes_of_domain(root, "");
  const auto invalid_node = std::ranges::find_if(nodes, has_foreign_form);
  if (invalid_node == nodes.end()) return no_match("every node has the form of the declared opset");
  const int declared = root.opset().value_or(0);
  const auto written = written_opset(nodes, declared);
  if (!written || declared < 1) return no_match("no single opset fits every node");

  const Retyping retyping(root, *written, rw.settings());
  const auto step_for = [&](Node node) {
    return restoring_step(retyping.copy_of(node), *written, declared);
  };
  Nodes altered = nodes;
  std::erase_if(altered, [&](Node node) { return step_for(node) == nullptr; });
  if (altered.empty()) return no_match("every node means the same at both opsets");
  const auto fault = fmt::format(
      "the model declares opset {}, but {} \"{}\" and the other nodes fit opset {}, where this "
      "node computes something else",
      declared, invalid_node->op(), display_name(*invalid_node), *written);
  const auto advice = fmt::format(
      "if opset {} is meant, pass --ignore opset-relabelled; until then no other rule runs",
      declared);

  Replacements replaced;
  for (const Node node : altered) {
    rw.move_to(node);
    Draft draft(retyping.copy_of(node), inputs_after(replaced, node), rw);
    try {
      require(declared >= oldest_target_opset, "nothing is converted to an opset below 11");
      step_for(node)(draft);
      require(draft.assumption().empty(), "it holds only if " + draft.assumption());
      const Value result = draft.results().empty() ? rebuild(draft) : draft.results().front();
      rw.replace(node.output(), result);
      replaced[node.output().data()] = result;
    } catch (const Obstacle&) {
      return cannot_fix("{}", fault)
          .at(node)
          .hint(fmt::format("declare opset {} again; {}", *written, advice));
    }
  }
  return fixed("{}", fault).at(altered.front()).hint(advice).unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "opset-relabelled",
          .summary = "The opset's number was edited, and a node means something else under it",
          .changes_results = true,
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::opset_relabelled
