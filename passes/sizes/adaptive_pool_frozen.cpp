// With dynamic sizes, an adaptive pool is exported with the windows that suit the example.
//   AveragePool(x, kernel = 4, stride = 4)  ->  the mean of windows computed from Shape(x)

#include "passes/rule.h"

#include "passes/sizes/support/adaptive_pool.h"
#include "passes/sizes/support/declarations.h"
#include "passes/sizes/support/resized.h"

namespace onnx_fix::passes::adaptive_pool_frozen {
namespace {

using sizes::Dims;
using sizes::Size;

struct OutputSize {
  Dims sizes;
  bool is_guess = false;
};

/// The output size that later nodes require of the pool, such as a Linear after a flatten.
OutputSize fixed_by_later_nodes(Dims pooled, const sizes::Sizes& sizes) {
  bool is_guess = false;
  for (const sizes::Requirement& pin : sizes.requirements()) {
    if (pin.cause == sizes::Requirement::Cause::operand || !pin.is_pin()) continue;
    const auto count_of = [&](Size size) -> std::int64_t {
      const auto times = exact_quotient(pin.left, size);
      const auto count =
          times && times->is_constant() ? exact_quotient(pin.right, *times) : std::nullopt;
      return count ? count->offset() : 0;
    };
    Dims open = pooled;
    std::erase_if(open, [](Size size) { return size.is_constant(); });
    for (Size& size : pooled) {
      if (!size.is_constant() && count_of(size) > 0) {
        // PyTorch's output may also have been 1, and broadcast.
        is_guess |= pin.kind == sizes::Requirement::Kind::broadcast && count_of(size) > 1;
        size = count_of(size);
      }
    }
    const std::int64_t area = open.size() == 2 ? count_of(product(open)) : 0;
    const auto side = static_cast<std::int64_t>(std::sqrt(static_cast<double>(area)));
    if (area <= 0 || side * side != area) continue;
    is_guess |= area > 1;
    std::ranges::replace_if(pooled, [](Size size) { return !size.is_constant(); }, Size(side));
  }
  return {pooled, is_guess};
}

Outcome repair(Node node, Rewriter& rw) {
  const Assumption assumption = node.op().ends_with("Pool") ? rw.assumed(node) : Assumption{};
  const auto& assumed = assumption.output_size;
  const Assumed how =
      assumption.glob.find('*') == std::string::npos ? Assumed::by_name : Assumed::by_glob;
  const auto pool = adaptive_pool_at(node, assumed ? how : Assumed::no);
  if (!pool) return no_match("not exported from an adaptive pool");
  const Graph graph = node.graph();
  const Model& model = graph.model();
  const auto from = sizes::of(model).dims(pool->input);
  auto to = sizes::of(model).dims(node.output());
  if (!from || !to || from->size() != to->size() || from->size() <= pool->axes)
    return no_match("the shape of its input is not known");
  const auto first = std::ssize(*from) - static_cast<std::int64_t>(pool->axes);
  const Dims extent(from->begin() + first, from->end());
  if (constants_of(extent)) return no_match("the pooled axes are static");

  const Dims exported(to->begin() + first, to->end());
  OutputSize output{exported};
  if (assumed) {
    // A 1-D pool is exported as a 2-D one of height 1, and one number serves for every axis.
    if (assumed->size() > exported.size())
      return cannot_fix("--assume gives {} sizes for a pool over {} axes", assumed->size(),
                        exported.size());
    for (std::size_t back = 1; back <= exported.size(); ++back) {
      Size& size = output.sizes[exported.size() - back];
      const std::int64_t given = (*assumed)[assumed->size() - std::min(back, assumed->size())];
      if (size.is_constant() && size != given && back <= assumed->size())
        return cannot_fix("--assume gives {} for a static axis that this pool makes {} long", given,
                          size);
      if (!size.is_constant()) size = given;
    }
  } else if (!constants_of(exported) && pool->is_certain) {
    output = fixed_by_later_nodes(exported, sizes::of(model));
  }
  const auto fault = fmt::format("an adaptive pool over {} has the windows of the example's size",
                                 dims_text(extent));
  const auto counts = constants_of(output.sizes);
  if (!counts) {
    return cannot_fix("{}, and gives {} where PyTorch gives a fixed size", fault,
                      dims_text(exported))
        .hint(fmt::format("give the output size, as in --assume '{}:output_size={}'",
                          display_name(node), fmt::join(Ints(exported.size(), 3), "x")))
        .as(pool->is_certain ? Severity::error : Severity::warning);
  }
  const Value indices = node.output(1);
  constexpr std::int64_t max_count = 4096;
  if (indices.is_graph_output() || !indices.uses().empty() || !graph.is_main() ||
      !is_float(pool->input.dtype()) || std::ranges::min(*counts) < 1 ||
      std::ranges::max(*counts) > max_count) {
    return cannot_fix("{}; only a pool of floats in the main graph, without indices, is repaired",
                      fault);
  }

  sizes::Sizes after(model);
  to = after.dims(node.output());
  std::ranges::copy(*counts, to->begin() + first);
  const Resized resized = resize_value(after, node.output(), *to);
  if (resized.obstacle) {
    return cannot_fix("{}, and {} \"{}\" does not fit the output size {}", fault,
                      resized.obstacle.op(), display_name(resized.obstacle),
                      fmt::join(*counts, "x"));
  }
  // The Reshape gives a rank to a value whose rank ONNX's inference has lost.
  Value x = pool->input.rank() ? pool->input
                               : rw.op("Reshape", {pool->input, rw.ints(Ints(from->size(), 0))});
  if (is_half(x.dtype()) && !pool->is_max) x = rw.cast(x, DType::float32);
  for (std::size_t i = 0; i < counts->size(); ++i) {
    if (extent[i] != (*counts)[i])
      x = pool_adaptively(rw, x, first + static_cast<std::int64_t>(i), (*counts)[i], pool->is_max);
  }
  rw.replace(node.output(), rw.cast(x, pool->input.dtype()));
  SizeBuilder builder(after, rw);
  for (const OperandEdit& edit : resized.edits) edit.apply(after, builder, rw);
  const auto outputs = redeclare(model, after, rw, true);
  return fixed("{}; its output size {} {}{}", fault, output.is_guess ? "may be" : "is",
               fmt::join(*counts, "x"), outputs)
      .by(assumed           ? Evidence::assumption
          : output.is_guess ? Evidence::guess
                            : Evidence::recorded_call)
      .hint(output.is_guess ? fmt::format("later nodes allow other output sizes too, so give the "
                                          "real one, as in --assume '{}:output_size={}'",
                                          display_name(node), fmt::join(*counts, "x"))
                            : "")
      .unsafe(output.is_guess);
}

}  // namespace

Rule rule() {
  return {.name = "adaptive-pool-frozen",
          .summary = "An adaptive pool over a dynamic axis has the windows of the example's size",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"AveragePool", "MaxPool", "ReduceMean", "Div"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::adaptive_pool_frozen
