// ONNX Runtime's optimizer turns (1 / z) * a into a / z. For integers that is another number. It
// also forgets the edge from `a`, so loading fails if it then removes the node that makes `a`.
//   Mul(Div(1, z), a)  ->  Mul(Reciprocal(z), a), or Mul(z * (Abs(z) == 1), a) for integers

#include "passes/rule.h"

#include "lib/graph/names.h"

namespace onnx_fix::passes::reciprocal_product_fused {
namespace {

bool is_single(Value value, double number) {
  const auto shape = value.static_shape();
  return shape && *shape == Ints(shape->size(), 1) && value.uniform() == number;
}

/// Whether the optimizer removes the node, because it gives back its operand.
bool is_removed_as_no_op(Node node) {
  const Value x = node.input(0);
  if (node.is("Identity") || node.is("Dropout")) return true;
  if (node.is("Cast")) return x.dtype() == node.output().dtype();
  if (node.is("Add")) return is_single(x, 0) || is_single(node.input(1), 0);
  if (node.is("Mul")) return is_single(x, 1) || is_single(node.input(1), 1);
  if (node.is("Sub")) return is_single(node.input(1), 0);
  if (node.is("Div")) return is_single(node.input(1), 1);
  if (node.is("Slice")) {
    return node.input(1).uniform() == 0 && node.input(4).uniform().value_or(1) == 1 &&
           node.input(2).uniform() >= static_cast<double>(std::numeric_limits<std::int64_t>::max());
  }
  return node.is("Expand") && node.input(1).ints() &&
         sizes::of(x).dims(x) == sizes::of(x).dims(node.output());
}

/// The order in which the optimizer visits nodes: depth first from the last result, and of a node's
/// operands the latest first.
struct VisitOrder {
  explicit VisitOrder(const Model& model) {
    for (const Graph graph : model.graphs()) add(graph);
  }

  void add(Graph graph) {
    std::vector<std::pair<Node, bool>> stack;
    for (const Node node : graph.nodes()) {
      if (std::ranges::all_of(node.outputs(), [](Value value) { return value.uses().empty(); }))
        stack.emplace_back(node, false);
    }
    while (!stack.empty()) {
      const auto [node, is_done] = stack.back();
      stack.pop_back();
      if (is_done) places[node.data()] = ++visits;
      if (!places.try_emplace(node.data()).second) continue;
      stack.emplace_back(node, true);
      Nodes sources;
      for (const Value input : node.inputs()) {
        if (input.producer().graph() == graph) sources.push_back(input.producer());
      }
      std::ranges::sort(sources, comes_before);
      for (const Node source : sources) stack.emplace_back(source, false);
    }
  }

  std::unordered_map<const NodeData*, std::size_t> places;
  std::size_t visits = 0;
};

bool is_visited_after(Node node, Node other) {
  auto& places = node.graph().model().analysis<VisitOrder>().places;
  return node.graph() == other.graph() && places[node.data()] > places[other.data()];
}

Expr reciprocal(Expr z) {
  return is_float(z->dtype()) ? Reciprocal(z) : z * Equal(Abs(z), 1).to(z->dtype());
}

Outcome repair(Node divide, Rewriter& rw) {
  const Value one = divide.input(0);
  const Value z = divide.input(1);
  if (!divide.is("Div") || divide.fault() != nullptr || !is_single(one, 1))
    return no_match("not a reciprocal");
  const bool is_whole = z.dtype() == DType::int32 || z.dtype() == DType::int64;
  // Once the nodes between are gone, a later pass fuses the two.
  Node product = divide.output().only_consumer();
  while (is_whole && product.fault() == nullptr && is_removed_as_no_op(product))
    product = product.output().only_consumer();
  if (!product.is("Mul") || product.graph() != divide.graph())
    return no_match("its only reader is not a product");
  if (is_whole && std::abs(z.uniform().value_or(0)) == 1)
    return no_match("the division leaves no remainder");
  const Node other = product.input(product.input(0) == divide.output() ? 1 : 0).producer();
  if (!is_whole &&
      !(is_float(z.dtype()) && is_removed_as_no_op(other) && is_visited_after(other, divide)))
    return no_match("the optimizer keeps the other factor, or removes it first");

  const Value inverse = reciprocal({rw, z});
  rw.replace(divide.output(), one.rank() <= z.rank().value_or(0) ? inverse : rw.mul(inverse, one));
  if (is_whole)
    return fixed("ONNX Runtime computes (1 / z) * a as a / z, which differs for integers")
        .changing_results();
  return fixed(
      "ONNX Runtime fuses it with the Mul that follows, removes {} \"{}\", and then fails to load",
      other.op(), display_name(other));
}

}  // namespace

Rule rule() {
  return {.name = "reciprocal-product-fused",
          .summary = "ONNX Runtime's optimizer breaks a product with 1 / z",
          .evidence = Evidence::runtime,
          .is_workaround = true,
          .ops = {"Div"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::reciprocal_product_fused
