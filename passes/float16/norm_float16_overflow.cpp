// A norm that is built from elementary operators squares its input, and a float16 square is
// infinite from 256 on.
//   x / Sqrt(ReduceMean(x * x) + eps)  ->  the same nodes between Casts to float32 and back

#include <initializer_list>
#include "passes/rule.h"

#include "lib/legalize/substitute.h"
#include "lib/provenance/half_conversion.h"
#include "passes/float16/widening.h"

namespace onnx_fix::passes::norm_float16_overflow {
namespace {

using namespace float16;

/// The longest path between two parts of a norm, such as the mean and the root.
constexpr int most_steps = 8;

double exponent_of(Node node) { return node.is("Pow") ? node.input(1).uniform().value_or(0) : 0; }
bool is_square(Node node) {
  return exponent_of(node) == 2 || (node.is("Mul") && node.input(0) == node.input(1));
}
bool is_root(Node node) {
  return node.is("Sqrt") || node.is("ReduceL2") || std::abs(exponent_of(node)) == 0.5;
}
bool is_sum(Node node) {
  return node.is("ReduceMean") || node.is("ReduceSum") || node.is("GlobalAveragePool");
}
bool only_passes_on(Node node) {
  return has_trait(node, Trait::reshapes) || node.is("Expand") ||
         (node.is("Cast") && is_float(node.input(0).dtype()) && is_float(node.output().dtype()));
}
/// What a norm does to its statistic: add an epsilon, clamp it, or scale it.
bool adjusts(Node node) {
  return only_passes_on(node) ||
         std::ranges::count(std::initializer_list<std::string_view>{"Add", "Clip", "Div", "Max",
                                                                    "Mul", "Relu", "Sub"},
                            node.op()) > 0;
}

/// Adds `x - mean(x)`, so that a layer norm is widened from its start.
void add_centring(Value squared, Nodes& norm) {
  const Node sub = squared.producer();
  const Node mean = sub.input(1).producer();
  if (sub.is("Sub") && mean.is("ReduceMean") && mean.input(0) == sub.input(0)) {
    norm.insert(norm.end(), {mean, sub});
  }
}

/// Adds the nodes that lead from squares to what a sum reads. Returns whether there are any.
bool add_squares(Value value, Nodes& norm) {
  Nodes path{value.producer()};
  while (only_passes_on(path.back()) && std::ssize(path) < most_steps) {
    path.push_back(path.back().input(0).producer());
  }
  if (!is_square(path.back())) return false;
  norm.insert(norm.end(), path.begin(), path.end());
  add_centring(path.back().input(0), norm);
  return true;
}

/// Adds the nodes that lead from sums of squares to the value. Returns whether there are any.
bool add_statistic(Value value, int steps_left, Nodes& norm) {
  const Node node = value.producer();
  bool is_found = node.is("ReduceSumSquare") || (is_sum(node) && add_squares(node.input(0), norm));
  if (!is_found && steps_left > 0 && adjusts(node) && node.input_count() <= 3) {
    for (const Value input : node.inputs()) is_found |= add_statistic(input, steps_left - 1, norm);
    // The second term of mean(x * x) - mean(x) * mean(x) is as large as the first.
    if (const Node term = node.input(1).producer(); is_found && node.is("Sub") && is_square(term)) {
      norm.push_back(term);
      if (is_sum(term.input(0).producer())) norm.push_back(term.input(0).producer());
    }
  }
  if (is_found) norm.push_back(node);
  return is_found;
}

/// Adds the inner product of a cosine similarity, which is as large as the squares.
void add_inner_product(Value dividend, Nodes& norm) {
  const Node sum = dividend.producer();
  const Node product = sum.input(0).producer();
  if (is_sum(sum) && product.is("Mul")) norm.insert(norm.end(), {product, sum});
}

/// Adds the nodes that lead from a root to the divisions by it. Returns whether there are any.
bool add_divisions(Value value, bool is_inverted, int steps_left, Nodes& norm) {
  bool has_any = false;
  for (const auto& [node, position] : value.uses()) {
    if (node.graph() != value.graph() || steps_left == 0) continue;
    const bool divides = node.is("Div") && position == 1;
    const bool inverts = node.is("Reciprocal") || (divides && node.input(0).uniform());
    const bool ends = is_inverted ? node.is("Mul") : divides && !inverts;
    const bool goes_on = only_passes_on(node) || (!is_inverted && (inverts || adjusts(node)));
    if (ends) add_inner_product(node.input(1 - position), norm);
    if (ends ||
        (goes_on && add_divisions(node.output(), is_inverted || inverts, steps_left - 1, norm))) {
      norm.push_back(node);
      has_any = true;
    }
  }
  return has_any;
}

/// The nodes of the norm that has this root; none if there is no such norm.
Nodes norm_around(Node root) {
  Nodes norm{root};
  const bool is_one_node = root.is("ReduceL2");
  if (!is_one_node && !add_statistic(root.input(0), most_steps, norm)) return {};
  const bool is_divided_by = add_divisions(root.output(), exponent_of(root) < 0, most_steps, norm);
  if (is_one_node && !is_divided_by) return {};
  std::erase_if(norm, [&](Node node) { return node.graph() != root.graph(); });
  return std::ranges::all_of(norm, can_be_widened) ? norm : Nodes{};
}

/// Whether the nodes are the exporter's formula for one call, such as `torch.std`.
bool is_one_call(const Nodes& norm) {
  std::set<std::string_view> calls;
  for (const Node node : norm) calls.insert(torch::call_head(node).name);
  return calls.size() == 1 && !calls.begin()->empty();
}

Outcome repair(Graph graph, Rewriter& rw) {
  NodeSet members;
  Nodes roots;
  for (const Node node : graph.nodes()) {
    if (node.output().dtype() != DType::float16 || !is_root(node)) continue;
    if (torch::was_exported_in_half(graph.model())) {
      return no_match("PyTorch itself computed the model in float16");
    }
    const Nodes norm = norm_around(node);
    if (norm.empty() || (is_one_call(norm) && !torch::was_converted_to_half(graph.model())))
      continue;
    for (const Node member : norm) members.insert(member.data());
    roots.push_back(node);
  }
  if (roots.empty()) return no_match("no float16 norm is built from elementary operators");

  const std::size_t count = widen(rw, graph, members);
  return fixed("{} squares in float16, which overflows from 256 on; {} widened to float32",
               roots.size() == 1 ? "a norm" : fmt::format("each of {} norms", roots.size()),
               count_nodes(count))
      .at(roots.front());
}

}  // namespace

Rule rule() {
  return {.name = "norm-float16-overflow",
          .summary = "A norm built from elementary operators squares its input in float16",
          .severity = Severity::warning,
          .evidence = Evidence::graph_form,
          .changes_results = true,
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::norm_float16_overflow
