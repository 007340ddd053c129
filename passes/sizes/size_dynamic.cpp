// --dim, or a number in --shape, pins a dynamic size.
//   x: [batch, 3]  ->  x: [2, 3]

#include "passes/rule.h"

#include "passes/sizes/support/adaptive_pool.h"
#include "passes/sizes/support/declarations.h"

namespace onnx_fix::passes::size_dynamic {
namespace {

/// Empty if every --dim names a size of an input, or no size is left to pin.
std::string unmatched_names(const Model& model, const Settings& settings) {
  std::vector<std::string> dynamic;
  const sizes::Inference inputs(model);
  for (const sizes::InputSize& size : inputs.input_sizes()) dynamic.push_back(size.symbol->name);
  for (const auto& [name, value] : settings.pinned_sizes) {
    const auto is_named = [&](const auto& entry) {
      return std::ranges::count(entry.second, name, &Dim::symbol) > 0;
    };
    if (dynamic.empty() || std::ranges::count(dynamic, name) > 0 ||
        std::ranges::any_of(settings.shapes, is_named))
      continue;
    return fmt::format("--dim names `{}`, and the inputs' dynamic sizes are `{}`", name,
                       fmt::join(dynamic, "`, `"));
  }
  return {};
}

/// A pool that is still frozen would look correct once its input is static.
Node hidden_adaptive_pool(const Model& model, const sizes::Inference& pinned) {
  for (const Node node : model.main_graph().nodes()) {
    const auto pool = adaptive_pool_at(node);
    for (std::int64_t back = 1;
         pool && pool->is_certain && back <= static_cast<std::int64_t>(pool->axes); ++back) {
      if (pinned.dim(pool->input, -back).is_constant() &&
          !sizes::of(model).dim(pool->input, -back).is_constant())
        return node;
    }
  }
  return {};
}

Outcome repair(Model& model, Rewriter& rw) {
  if (!sets_sizes(rw.settings())) return no_match("neither --dim nor --shape is given");
  const sizes::InputShapes shapes = requested_shapes(model, rw.settings()).shapes;
  if (shapes.empty()) {
    const auto unmatched = unmatched_names(model, rw.settings());
    return unmatched.empty() ? no_match("no size is left to pin")
                             : cannot_fix("{}", unmatched).as(Severity::warning);
  }
  for (const auto& [name, shape] : shapes) {
    const Value input = model.main_graph().find(name);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const auto own = input.dim(static_cast<std::int64_t>(axis));
      if (own && own != shape[axis].size)
        return no_match("a static size would have to change first");
    }
  }
  sizes::Inference pinned(model, shapes);
  pinned.run();
  for (const sizes::Requirement& requirement : pinned.requirements()) {
    if (!requirement.node || !requirement.is_impossible()) continue;
    return cannot_fix("the sizes are not pinned, since this {} would then need {}",
                      requirement.node.op(), requirement)
        .at(requirement.node)
        .hint("choose sizes at which the model runs");
  }
  if (const Node pool = hidden_adaptive_pool(model, pinned)) {
    return cannot_fix(
               "the sizes are not pinned, since this adaptive pool has the windows of the "
               "example's size")
        .at(pool)
        .hint("repair the pool in the same run, as adaptive-pool-frozen advises");
  }
  const auto inputs = declare_inputs(model, shapes, rw);
  return fixed("{}{}", inputs, redeclare(model, pinned, rw, false));
}

}  // namespace

Rule rule() {
  return {.name = "size-dynamic",
          .summary = "--dim or --shape pins a dynamic size",
          .evidence = Evidence::assumption,
          .is_demanded = sets_sizes,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::size_dynamic
