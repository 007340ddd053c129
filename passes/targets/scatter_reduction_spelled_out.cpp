// TensorRT's parser refuses a ScatterND that has the attribute at all, whatever it holds.

#include <algorithm>

#include "lib/rewrite/rule.h"

namespace onnx_fix::passes::scatter_reduction_spelled_out {
namespace {

Outcome repair(Node scatter, Rewriter& rw) {
  // Where a function's calls differ there is no value, and the manager then copies the function.
  const bool has_it =
      scatter.is("ScatterND") && std::ranges::count(scatter.attr_names(), "reduction") > 0;
  if (!has_it || scatter.string_attr("reduction").value_or("none") != "none") {
    return no_match();
  }

  rw.remove_attr(scatter, "reduction");
  return fixed("TensorRT refuses reduction=\"none\", which is the default");
}

}  // namespace

Rule rule() {
  return {.name = "scatter-reduction-spelled-out",
          .summary = "ScatterND spells out reduction=\"none\", which TensorRT refuses",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .implied_by = {Target::tensorrt},
          .ops = {"ScatterND"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_reduction_spelled_out
