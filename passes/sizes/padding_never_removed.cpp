// `if padded: x = x[:, :h, :w]` is traced as nothing when the example needs no padding. The graph
// still pads at other sizes, and then fails where the padding should have been cut off.

#include "passes/rule.h"

namespace onnx_fix::passes::padding_never_removed {
namespace {

using sizes::Requirement;
using sizes::Size;

/// Whether the requirement holds only where nothing is padded, as one size runs through small
/// values and the others stay at a multiple of every usual window.
bool forbids(const Requirement& requirement, Size padding) {
  const sizes::Atom* symbol = padding.symbols().front();
  if (requirement.kind != Requirement::Kind::equal &&
      requirement.kind != Requirement::Kind::broadcast)
    return false;
  if (!requirement.left.depends_on(symbol) || !requirement.right.depends_on(symbol)) return false;
  sizes::Assignment values;
  for (const Size side : {requirement.left, requirement.right}) {
    for (const sizes::Atom* other : side.symbols()) values[other] = 64 * 3 * 5 * 7;
  }
  std::set<bool> seen;
  constexpr std::int64_t reach = 256;
  for (std::int64_t value = reach; value < 2 * reach; ++value) {
    values[symbol] = value;
    const bool is_padded = padding.evaluate(values) != 0;
    if (requirement.holds(values) != !is_padded) return false;
    seen.insert(is_padded);
  }
  return seen.size() == 2;
}

Outcome report(Model& model, Rewriter& /*rw*/) {
  if (!model.may_hold("Pad") || !sizes::has_dynamic_input(model))
    return no_match("no dynamic size is padded");
  const sizes::Sizes& sizes = sizes::of(model);
  // A network pads by a few distinct amounts, one for each stage and axis.
  constexpr std::size_t max_amounts = 16;
  sizes::Dims tried;
  for (const Node pad : model.main_graph().nodes()) {
    if (!pad.is("Pad")) continue;
    for (const Size amount : sizes.elements(pad.input(1)).value_or(sizes::Dims{})) {
      if (amount.symbols().size() != 1 || !amount.follows_from_inputs() ||
          tried.size() == max_amounts || std::ranges::count(tried, amount) > 0)
        continue;
      tried.push_back(amount);
      for (const Requirement& requirement : sizes.requirements()) {
        if (!forbids(requirement, amount)) continue;
        return cannot_fix("`{}` is padded by {}, but {} \"{}\" works only where that is 0",
                          amount.symbols().front()->name, amount, requirement.node.op(),
                          display_name(requirement.node))
            .at(pad)
            .hint(
                "a Python branch that removes the padding was frozen; export with an example that "
                "needs padding");
      }
    }
  }
  return no_match("the model works with its padding");
}

}  // namespace

Rule rule() {
  return {.name = "padding-never-removed",
          .summary = "A model pads a dynamic size, and works only where no padding is needed",
          .severity = Severity::warning,
          .evidence = Evidence::graph_form,
          .on_model = report};
}

}  // namespace onnx_fix::passes::padding_never_removed
