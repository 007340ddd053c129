#include "lib/inputs/roles.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "lib/graph/follow.h"
#include "lib/graph/traits.h"

namespace onnx_fix::verify {
namespace {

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

bool reads_only_sizes(Node node) { return node.is("Shape") || node.is("Size"); }

bool reads_as_mask(Use use) {
  if (use.node.op().starts_with("Cast")) return use.node.output().dtype() == DType::boolean;
  return use.node.is("Sub") && use.position == 1 && use.node.input(0).uniform() == 1.0;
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

bool is_mask(Value input) {
  std::string name(input.name());
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (!is_integer(input.dtype())) return name.ends_with("mask");
  // "masked_ids" and "mask_index" are no masks.
  if (!dimensions_indexed_by(input).empty()) return false;
  bool found = name.find("mask") != std::string::npos;
  follow_values({input}, [&](Value current, Values& next) {
    for (const Use use : current.uses()) {
      found |= reads_as_mask(use);
      if (!use.node.is("Add") && passes_elements_on(use)) append_values(next, use.node.outputs());
    }
  });
  return found;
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

}  // namespace onnx_fix::verify
