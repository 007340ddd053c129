#include "lib/verify/data_flow.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "lib/graph/detail/data.h"
#include "lib/graph/graph.h"
#include "lib/graph/model.h"
#include "lib/graph/traits.h"

namespace onnx_fix::verify {
namespace {

using namespace std::string_view_literals;

/// Visits each value once. `step` adds the values that one leads to.
template <class Step>
void follow_values(Values pending, Step step) {
  std::unordered_set<const ValueData*> seen;
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (value && seen.insert(value.data()).second) step(value, pending);
  }
}

void append_values(Values& to, const Values& more) {
  to.insert(to.end(), more.begin(), more.end());
}

/// Whether elements of that input reach the outputs as they are, or shifted by an offset.
bool passes_elements_on(Use use) {
  if (use.node.is("Concat") || use.node.is("Add")) return true;
  if (use.node.is("Where")) return use.position > 0;
  return use.position == 0 &&
         (has_trait(use.node, Trait::rearranges) || use.node.op().starts_with("Cast"));
}

/// An unknown Dim where the shape of what is indexed is not known.
void add_indexed_dimensions(Use use, std::vector<Dim>& dims) {
  const Node node = use.node;
  const bool by_tuples = node.is("GatherND") || node.is("ScatterND");
  const bool by_class = node.is("NegativeLogLikelihoodLoss") || node.is("SoftmaxCrossEntropyLoss");
  const bool by_axis = node.is("Gather") || node.is("GatherElements") || node.is("Scatter") ||
                       node.is("ScatterElements");
  if (use.position != 1 || !(by_tuples || by_class || by_axis)) return;
  const auto& shape = node.input(0).type().shape;
  const std::int64_t rank = shape ? std::ssize(*shape) : 0;
  std::int64_t first = node.int_attr(by_tuples ? "batch_dims" : "axis").value_or(by_class ? 1 : 0);
  if (first < 0) first += rank;
  if (!shape || first < 0 || first >= rank) {
    dims.emplace_back();
    return;
  }
  const std::int64_t count = by_tuples ? node.input(1).dim(-1).value_or(rank) : 1;
  const auto begin = shape->begin() + first;
  dims.insert(dims.end(), begin, begin + std::clamp<std::int64_t>(count, 1, rank - first));
}

bool draws_random_numbers(Node node) {
  if (node.is("Dropout")) return node.input(2) && node.input(2).uniform() != 0.0;
  return node.is("Bernoulli") || node.is("Multinomial") ||
         (node.domain().empty() && node.op().starts_with("Random"));
}

bool reads_only_sizes(Node node) { return node.is("Shape") || node.is("Size"); }

/// The values of the main graph that depend on the chosen nodes, which may be in any graph.
template <class IsSource>
std::set<std::string> values_reached_from(const Model& model, IsSource is_source,
                                          bool through_sizes) {
  Values sources;
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) {
      if (is_source(node)) append_values(sources, node.outputs());
    }
  }
  std::set<std::string> names;
  follow_values(sources, [&](Value value, Values& next) {
    if (value.graph().is_main()) names.emplace(value.name());
    for (const Use use : value.uses()) {
      if (through_sizes || !reads_only_sizes(use.node)) append_values(next, use.node.outputs());
    }
    if (!value.is_graph_output()) return;
    append_values(next, value.graph().owner().outputs());
    for (const Node call : calls_of(value.graph())) append_values(next, call.outputs());
  });
  return names;
}

}  // namespace

std::vector<Dim> dimensions_indexed_by(Value value) {
  std::vector<Dim> dims;
  follow_values({value}, [&](Value current, Values& next) {
    for (const Use use : current.uses()) {
      add_indexed_dimensions(use, dims);
      if (passes_elements_on(use)) append_values(next, use.node.outputs());
      const Values parameters = use.node.callee().inputs();
      if (use.position < parameters.size()) next.push_back(parameters[use.position]);
    }
  });
  return dims;
}

Value integer_input_steering(Node node) {
  Value found;
  follow_values(node.inputs(), [&](Value value, Values& next) {
    if (!is_integer(value.dtype()) && value.dtype() != DType::boolean) return;
    if (value.is_graph_input() && value.graph().is_main() && !value.is_initializer()) found = value;
    if (!reads_only_sizes(value.producer())) append_values(next, value.producer().inputs());
  });
  return found;
}

std::set<std::string> random_values(const Model& model) {
  return values_reached_from(model, draws_random_numbers, /*through_sizes=*/false);
}

std::set<std::string> corrected_values(const Model& model) {
  const auto corrects = [](Node node) { return node.data()->corrects_results; };
  return values_reached_from(model, corrects, /*through_sizes=*/true);
}

}  // namespace onnx_fix::verify
