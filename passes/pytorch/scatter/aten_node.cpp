// The exporter's fallback leaves a call as an ATen node, which no runtime has.
//   ATen::scatter_reduce(self, dim, index, src, reduce)
//     ->  ScatterElements<reduction>(self, index, src)

#include "passes/rule.h"

#include "passes/support/scatter/building.h"

namespace onnx_fix::passes::scatter_aten_node {
namespace {

using namespace scatter;

std::string aten_operator(Node node) {
  if (node.domain() != "org.pytorch.aten" && !node.is("ATen")) return {};
  return node.op() == "ATen" ? node.string_attr("operator").value_or("") : std::string(node.op());
}

std::string word_in(Value value) {
  const auto words = value.constant().value_or(Tensor{}).strings;
  if (words.size() == 1) return words.front();
  // The exporter puts a bare string where Constant wants a tensor.
  return value.producer().is("Constant") ? value.producer().string_attr("value").value_or("") : "";
}

// index_reduce moves whole slices, by an index of one dimension.
Value index_for_every_element(Rewriter& rw, const Scatter& slices) {
  const Scatter shaped{.index = slices.src, .axis = slices.axis};
  return rw.op("Expand", {along_axis(rw, rw.flatten(slices.index), shaped), rw.shape(slices.src)});
}

// Both take (self, dim, index, src, reduce, include_self).
Outcome repair(Node node, Rewriter& rw) {
  const auto name = aten_operator(node);
  if (name != "scatter_reduce" && name != "index_reduce")
    return no_match("not scatter_reduce or index_reduce");

  const auto dim = node.input(1).ints().value_or(Ints{});
  const auto include_self = node.input(5) ? node.input(5).ints().value_or(Ints{}) : Ints{1};
  const auto reduction = parse_reduction(word_in(node.input(4)));
  Scatter scatter{node.input(0), node.input(2), node.input(3)};
  if (dim.size() != 1 || include_self.size() != 1 || !reduction || !scatter.self ||
      !scatter.index || !scatter.src || !node.output()) {
    return cannot_fix("no runtime has aten::{}, and its arguments are not known constants", name);
  }
  if (rw.opset() < 11) {
    return cannot_fix("no runtime has aten::{}, and its repair needs opset 11", name)
        .hint("raise the model with --opset 18, and repair the result");
  }
  if (const DType dtype = scatter.index.dtype();
      dtype != DType::unknown && dtype != DType::int32 && dtype != DType::int64) {
    return cannot_fix("no runtime has aten::{}, and its index is {}", name, dtype);
  }
  // PyTorch gives a scalar one dimension, and no tensor more than 64.
  const auto rank = std::max<std::int64_t>(scatter.self.rank().value_or(64), 1);
  if (dim.front() < -rank || dim.front() >= rank) {
    return cannot_fix("no runtime has aten::{}, and its dim {} is out of range", name, dim.front());
  }
  if (auto refused = refusal(scatter.self, *reduction)) return *refused;
  // PyTorch itself refuses two types.
  if (scatter.src.dtype() != DType::unknown && scatter.src.dtype() != scatter.self.dtype()) {
    return cannot_fix("no runtime has aten::{}, and it scatters {} into {}", name,
                      scatter.src.dtype(), scatter.self.dtype());
  }
  if (name == "index_reduce" && dim.front() >= 0 && !scatter.src.rank()) {
    return cannot_fix("no runtime has aten::{}, and the rank of its source is not known", name);
  }

  scatter.axis = dim.front();
  const bool is_scalar = scatter.self.rank() == 0;
  for (Value* operand : {&scatter.self, &scatter.index, &scatter.src}) {
    if (operand->rank() == 0) *operand = rw.flatten(*operand);
  }
  if (name == "index_reduce") scatter.index = index_for_every_element(rw, scatter);
  const Value result =
      reduce(rw, with_matching_src(rw, scatter), *reduction, include_self.front() != 0);
  rw.replace(node.output(), is_scalar ? rw.squeeze(result, {0}) : result);
  return fixed("aten::{} was left in the file, and no runtime has it", name);
}

}  // namespace

Rule rule() {
  return {.name = "scatter-aten-node",
          .summary = "scatter_reduce or index_reduce was left as an ATen node",
          .evidence = Evidence::aten_node,
          .ops = {"ATen", "scatter_reduce", "index_reduce"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_aten_node
