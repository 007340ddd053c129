// Converters to float16 rewrite weights and annotations, and miss types held in attributes. A Cast
// that begins a float32 computation stays float32, and so do the nodes up to the next matrix
// product. Any other Cast becomes a Cast to float16.
//   MatMul(Exp(Cast<float32>(x)), w)  ->  MatMul(Cast<float16>(Exp(Cast<float32>(x))), w)
//   Mul(Cast<float32>(mask), x)       ->  Mul(Cast<float16>(mask), x)

#include "passes/rule.h"

#include "lib/legalize/bindings.h"
#include "lib/legalize/substitute.h"
#include "passes/float16/float32_regions.h"

namespace onnx_fix::passes::cast_target_stale {
namespace {

using namespace float16;

bool is_stale(Node node) {
  return node.output().dtype() == DType::float32 && is_declared_float16(node.output()) &&
         type_from_attribute(node) == DType::float32;
}

/// Whether the test holds for a value downstream of `start` that is float32 and declared float16.
bool leads_to(Value start, bool (*passes)(Value)) {
  Values open{start};
  ValueSet seen{start.data()};
  while (!open.empty()) {
    const Value value = open.back();
    open.pop_back();
    if (passes(value)) return true;
    for (const Use& use : value.uses()) {
      for (const Value next : use.node.outputs()) {
        const bool follows = next.dtype() == DType::float32 && !use.node.is("Cast");
        if (follows && is_declared_float16(next) && seen.insert(next.data()).second) {
          open.push_back(next);
        }
      }
    }
  }
  return false;
}

/// If no value must be float16, only the annotations are stale, and the graph can stay float32.
bool must_be_float16(Value value) {
  return value.is_graph_output() || std::ranges::any_of(value.uses(), [](const Use& use) {
           return use.node.fault() != nullptr &&
                  std::ranges::count(use.node.inputs(), DType::float16, &Value::dtype) > 0;
         });
}

/// The converter has rounded the constants. In a formula from integers to integers, such as T5's
/// `int(8 * log(n / 8) / log(16))`, the result is right only if the values are rounded in the same
/// way.
bool ends_in_integers(Value start) {
  constexpr int most_steps = 16;
  Node reader = start.only_consumer();
  for (int step = 0; step < most_steps && reader; ++step) {
    if (reader.is("Floor") || reader.is("Ceil")) return true;
    if (reader.is("Cast") && is_integer(reader.output().dtype())) return true;
    reader = reader.output().only_consumer();
  }
  return false;
}

bool begins_region(Node node) {
  if (!node.is("Cast") || !is_stale(node)) return false;
  const DType from = node.input(0).dtype();
  if (holds_exactly(DType::float16, from) && !is_float(from)) return false;
  if (is_integer(from) && ends_in_integers(node.output())) return false;
  return leads_to(node.output(), must_be_float16);
}

Outcome keep_regions(Graph graph, Rewriter& rw) {
  if (!graph.model().may_hold("Cast")) return no_match("there is no Cast");
  const Nodes nodes = graph.nodes();
  if (std::ranges::none_of(nodes, begins_region)) return no_match("no Cast begins a region");
  const NodeSet members = find_regions(nodes, is_stale, begins_region);
  const auto first =
      std::ranges::find_if(nodes, [&](Node node) { return members.contains(node.data()); });
  const std::size_t count = widen(rw, graph, members);
  if (count == 0) return no_match("nothing is computed in float32");
  return fixed(
             "the conversion to float16 left the types of a float32 region inconsistent; {} kept "
             "in float32",
             count_nodes(count))
      .at(*first);
}

Outcome narrow(Node node, Rewriter& rw) {
  if (!is_stale(node)) return no_match("it makes the type that the file declares");
  if (!leads_to(node.output(), must_be_float16)) return no_match("nothing after it needs float16");

  auto [name, value] = attribute_for_type(node, DType::float16);
  rw.set_attr(node, std::move(name), std::move(value));
  return fixed("still makes float32 in a model that was converted to float16");
}

}  // namespace

Rule rule() {
  return {.name = "cast-target-stale",
          .summary = "A conversion to float16 left a Cast to float32 behind",
          .evidence = Evidence::graph_form,
          .ops = {"Cast", "ConstantOfShape", "EyeLike", "RandomNormal", "RandomNormalLike",
                  "RandomUniform", "RandomUniformLike"},
          .on_node = narrow,
          .on_graph = keep_regions};
}

}  // namespace onnx_fix::passes::cast_target_stale
