// --dim, or a number in --shape, pins a dynamic size.
//   x: [batch, 3]  ->  x: [2, 3]

#include "passes/rule.h"

#include "passes/sizes/support/adaptive_pool.h"
#include "passes/sizes/support/declarations.h"

namespace onnx_fix::passes::size_dynamic {
namespace {

/// A pin takes the size's name out of the file. This entry of the model's metadata has a line
/// `name=size` for each, so that a second run can tell a name that was pinned from a misspelt one.
constexpr std::string_view pins_key = "onnx_fix.pinned_sizes";

bool was_pinned(std::string_view record, std::string_view name, std::int64_t size) {
  return fmt::format("\n{}", record).find(fmt::format("\n{}={}\n", name, size)) !=
         std::string::npos;
}

void record_pins(const Model& model, const Request& request, Rewriter& rw) {
  std::string record(model.metadata(pins_key));
  for (const auto& [name, size] : rw.settings().pinned_sizes) {
    if (request.size_names.contains(name) && !was_pinned(record, name, size))
      record += fmt::format("{}={}\n", name, size);
  }
  if (!record.empty()) rw.set_metadata(std::string(pins_key), std::move(record));
}

Outcome report_unmatched_names(const Model& model, const Request& request,
                               const Settings& settings) {
  const std::string_view record = model.metadata(pins_key);
  // In a batch of models, a static one is already as --dim asks.
  if (record.empty() && !sizes::has_dynamic_input(model)) return no_match("every size is static");
  std::vector<std::string> names;
  for (const Value input : model.main_graph().inputs()) {
    for (const Dim& dim : input.type().shape.value_or(Shape{})) {
      if (!dim.symbol.empty() && std::ranges::count(names, dim.symbol) == 0)
        names.push_back(dim.symbol);
    }
  }
  for (const auto& [name, size] : settings.pinned_sizes) {
    if (request.size_names.contains(name) || was_pinned(record, name, size)) continue;
    return cannot_fix("--dim names `{}`, and no dynamic size of an input has that name", name)
        .hint(names.empty()
                  ? "a size that is static or has no name is set with --shape"
                  : fmt::format("the sizes that can be pinned are `{}`", fmt::join(names, "`, `")));
  }
  return no_match("no size is left to pin");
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

/// ONNX Runtime pads such a pool as if it had no dilation, and so gives fewer entries than ONNX
/// infers. Once its input is static, it folds Shape to ONNX's count.
Node dilated_same_pool(const Model& model, const sizes::Inference& pinned) {
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) {
      if (!node.op().ends_with("Pool") ||
          !node.string_attr("auto_pad").value_or("").starts_with("SAME"))
        continue;
      std::int64_t axis = 2;
      for (const std::int64_t dilation : node.ints_attr("dilations").value_or(Ints{})) {
        if (dilation > 1 && pinned.dim(node.input(0), axis).is_constant() &&
            !sizes::of(model).dim(node.input(0), axis).is_constant())
          return node;
        ++axis;
      }
    }
  }
  return {};
}

Outcome repair(Model& model, Rewriter& rw) {
  if (!sets_sizes(rw.settings())) return no_match("neither --dim nor --shape is given");
  const Request request = requested_shapes(model, rw.settings());
  const sizes::InputShapes& shapes = request.shapes;
  if (!request.problem.empty()) return no_match("--shape does not fit the model");
  if (shapes.empty()) return report_unmatched_names(model, request, rw.settings());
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
  if (const Node pool = dilated_same_pool(model, pinned)) {
    return cannot_fix(
               "the sizes are not pinned, since ONNX Runtime would then take the result of this "
               "dilated SAME pool to be larger than it computes it")
        .at(pool)
        .hint("give the pool explicit pads, or leave the pooled sizes dynamic");
  }
  const auto inputs = declare_inputs(model, shapes, rw);
  record_pins(model, request, rw);
  return fixed("{}{}", inputs, redeclare(model, pinned, rw, false)).as(Severity::note);
}

}  // namespace

Rule rule() {
  return {.name = "size-dynamic",
          .summary = "--dim or --shape pins a dynamic size",
          .evidence = Evidence::assumption,
          .pins_sizes = true,
          .is_demanded = sets_sizes,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::size_dynamic
