// PyTorch divides each window's sum by divisor_override. The exporter drops the argument.
//   AveragePool(x)  ->  AveragePool(x) * cells / divisor

#include "passes/rule.h"

#include "passes/support/pool_windows.h"

namespace onnx_fix::passes::avg_pool_divisor_ignored {
namespace {

using calls::PoolWindows;

/// Whether the call holds nothing that could apply the divisor.
bool only_pools(const torch::CallSite& site) {
  return std::ranges::all_of(site.nodes(), [](Node node) {
    return node.is("AveragePool") || node.is("Unsqueeze") || node.is("Squeeze") ||
           node.is("Constant");
  });
}

Outcome repair(Node pool, Rewriter& rw) {
  auto site = torch::CallSite::of(pool, "aten.avg_pool2d");
  if (!site) site = torch::CallSite::of(pool, "aten.avg_pool3d");
  if (!site) return no_match("not an avg_pool2d or avg_pool3d call");
  const torch::Argument& argument = site->call().arg(6, "divisor_override");
  if (!argument) return no_match("it has no divisor_override");
  if (!only_pools(*site)) return no_match("the call has other nodes, which may apply the divisor");

  const auto divisor = static_cast<double>(argument.integer().value_or(0));
  const auto exported = PoolWindows::of(pool);
  if (divisor == 0 || !exported) {
    return cannot_fix("divisor_override={} was ignored, and the call cannot be rebuilt",
                      argument.text);
  }
  const PoolWindows windows = exported->padded_for_floor_mode();
  const bool is_padded = windows.pads != Ints(windows.pads.size(), 0);
  const bool counts_whole_windows =
      !is_padded || (pool.int_attr("count_include_pad") == 1 && windows.pads == exported->pads);
  if (counts_whole_windows && divisor == windows.area())
    return no_match("the divisor is the size of each window");
  if (site->is_patched()) return calls::possibly_patched("divisor_override was ignored");

  const DType dtype = pool.input(0).dtype();
  if (dtype == DType::unknown)
    return cannot_fix("divisor_override={} was ignored, and the input's type is not known",
                      divisor);
  // count_include_pad=1 would make the cell counts unnecessary, but ONNX Runtime 1.24 miscounts it.
  const DType real = dtype == DType::float64 ? dtype : DType::float32;
  const Value x = rw.cast(pool.input(0), real);
  const Value mean = rw.copy(pool, {x},
                             {{"pads", windows.pads},
                              {"ceil_mode", std::int64_t{0}},
                              {"count_include_pad", std::int64_t{0}}});
  const Value cells = is_padded ? rw.cast(windows.count_cells(rw, x, mean, false), real)
                                : rw.scalar(windows.area(), real);
  if (is_integer(dtype)) {
    const Value sum = rw.cast(rw.op("Round", {rw.mul(mean, cells)}), dtype);
    rw.replace(pool.output(), rw.div(sum, rw.scalar(divisor, dtype)));
    return fixed("divisor_override={} was ignored; ONNX pools {} only as float32", divisor, dtype)
        .unsafe();
  }
  rw.replace(pool.output(), rw.cast(rw.mul(mean, rw.div(cells, rw.scalar(divisor, real))), dtype));
  return fixed("divisor_override={} was ignored", divisor);
}

}  // namespace

Rule rule() {
  return {.name = "avg-pool-divisor-ignored",
          .summary = "Average pooling ignores divisor_override",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"AveragePool"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::avg_pool_divisor_ignored
