// --shape makes a static size dynamic, or gives it another value.
//   Reshape(x: [1, 6, 4, 4], [1, 32, 3])  ->  Reshape(x: [batch, 6, 4, 4], [-1, 32, 3])

#include "passes/rule.h"

#include "passes/sizes/support/declarations.h"
#include "passes/sizes/support/dynamic_size_search.h"

namespace onnx_fix::passes::size_static {
namespace {

using Cause = DynamicSizeSearch::Obstacle::Cause;

Outcome repair(Model& model, Rewriter& rw) {
  const Request request = requested_shapes(model, rw.settings());
  if (!request.problem.empty()) return cannot_fix("{}", request.problem);
  sizes::InputShapes shapes;
  std::map<std::string, std::int64_t> examples;
  for (const auto& [name, wanted] : request.shapes) {
    const auto& own = model.main_graph().find(name).type().shape;
    Shape shape = own.value_or(wanted);
    for (std::size_t axis = 0; own && axis < shape.size(); ++axis) {
      Dim& dim = shape[axis];
      if (!wanted[axis].size && !dim.size) dim = wanted[axis];
      if (!dim.size || dim == wanted[axis]) continue;
      // Another number is reached by way of a dynamic size, which size-dynamic then pins.
      const auto symbol = wanted[axis].size
                              ? fmt::format("size_{}_to_{}", *dim.size, *wanted[axis].size)
                              : wanted[axis].symbol;
      if (*dim.size == 0)
        return cannot_fix("\"{}\" is empty, so the graph does not show where its size goes", name);
      if (const auto first = examples.emplace(symbol, *dim.size).first->second; first != *dim.size)
        return cannot_fix("--shape gives the name `{}` to sizes of {} and {}", symbol, first,
                          *dim.size);
      dim = {.symbol = symbol};
    }
    if (shape != own) shapes.emplace(name, std::move(shape));
  }
  if (shapes.empty()) return no_match("--shape leaves every static size as it is");

  const DynamicSizeSearch search(model, rw, examples, shapes);
  if (const auto& obstacle = search.obstacle()) {
    return cannot_fix("the inputs keep their shapes, since {}", *obstacle)
        .at(obstacle->node)
        .hint(obstacle->cause == Cause::weight
                  ? "a weight has that size, so the PyTorch model needs it too"
              : obstacle->cause == Cause::constant
                  ? how_to_keep(obstacle->node) + ", or else export with dynamic shapes"
                  : "export with dynamic shapes; if another input has this size, "
                    "give --shape for it too");
  }
  const auto doubt = search.apply(rw);
  const auto inputs = declare_inputs(model, shapes, rw);
  const auto outputs = redeclare(model, search.inference(), rw, false);
  if (doubt && !rw.settings().allows_unsafe_fixes(rw.rule()))
    return unless_in_doubt(fixed("the inputs keep their shapes"), doubt);
  return unless_in_doubt(fixed("{}{}", inputs, outputs), doubt).as(Severity::note);
}

}  // namespace

Rule rule() {
  return {.name = "size-static",
          .summary = "--shape makes a static size dynamic, or gives it another value",
          .evidence = Evidence::assumption,
          .is_demanded = sets_sizes,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::size_static
