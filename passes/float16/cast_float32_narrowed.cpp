// ONNX Runtime's converter turns the author's `x.float()` into a Cast from float16 to float16.
//   Log(Exp(Cast<float16>(x)))  ->  Cast<float16>(Log(Exp(Cast<float32>(x))))

#include "passes/rule.h"

#include "lib/legalize/substitute.h"
#include "lib/provenance/half_conversion.h"
#include "passes/float16/float32_regions.h"

namespace onnx_fix::passes::cast_float32_narrowed {
namespace {

using namespace float16;

/// The exporter wrote this Cast between two float32 values.
bool was_float32(Node node) {
  return node.is("Cast") && node.is_as_exported() && node.input(0).dtype() == DType::float16 &&
         node.output().dtype() == DType::float16 &&
         (torch::has_torchscript_name(node) ||
          torch::call_head(node).arguments.find("torch.float32") != std::string_view::npos);
}

bool is_merely_cast(Value value) {
  constexpr int most_steps = 8;
  for (int step = 0; step < most_steps && has_trait(value.producer(), Trait::rearranges); ++step) {
    value = value.producer().input(0);
  }
  return was_float32(value.producer());
}

/// Whether the node's result can be far larger than its operands.
bool can_overflow(Node node) {
  if (is_product(node)) return std::ranges::all_of(node.inputs(), is_merely_cast);
  return node.is("Exp") || node.is("Pow") || has_trait(node, Trait::accumulates) ||
         (node.is("Mul") && node.input(0) == node.input(1));
}

/// `x.type_as(y)` leaves the same Cast, so it counts only if a node that can overflow follows it.
bool begins_region(Node cast) {
  if (!was_float32(cast)) return false;
  constexpr std::size_t most_values = 32;
  Values reached{cast.output()};
  for (std::size_t next = 0; next < reached.size() && next < most_values; ++next) {
    for (const Use& use : reached[next].uses()) {
      if (use.node.output().dtype() != DType::float16 || use.node.is("Cast")) continue;
      if (can_overflow(use.node)) return true;
      if (!is_product(use.node)) reached.push_back(use.node.output());
    }
  }
  return false;
}

Outcome repair(Graph graph, Rewriter& rw) {
  if (!graph.model().may_hold("Cast")) return no_match("there is no Cast");
  const Nodes nodes = graph.nodes();
  const auto first = std::ranges::find_if(nodes, begins_region);
  if (first == nodes.end()) return no_match("no Cast from float16 to float16 begins a region");
  if (torch::was_exported_in_half(graph.model())) {
    return no_match("PyTorch itself computed the model in float16");
  }

  const std::size_t count = widen(rw, graph, find_regions(nodes, was_float32, begins_region));
  if (count == 0) return no_match("the nodes after the Cast cannot be widened");
  return fixed("the conversion to float16 narrowed a float32 region; {} widened to float32",
               count_nodes(count))
      .at(*first);
}

}  // namespace

Rule rule() {
  return {.name = "cast-float32-narrowed",
          .summary = "A conversion to float16 narrowed a region that the author cast to float32",
          .severity = Severity::warning,
          .evidence = Evidence::graph_form,
          .changes_results = true,
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::cast_float32_narrowed
