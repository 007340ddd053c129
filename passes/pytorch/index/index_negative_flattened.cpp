// The TorchScript exporter computes x[i, j] as one lookup in the flattened tensor. A negative j
// then points into the previous row.
//   Gather(Flatten(x), j + i * n)  ->  Gather(Flatten(x), Where(j < 0, j + n, j) + i * n)

#include "passes/rule.h"

#include "lib/provenance/traced_file.h"

namespace onnx_fix::passes::index_negative_flattened {
namespace {

using namespace pattern;

constexpr std::string_view name = "index-negative-flattened";

/// Whether the way in which an index is computed shows that it is never negative.
bool is_never_negative(Value index) {
  constexpr std::size_t most_values = 64;
  Values pending{index};
  for (std::size_t next = 0; next < pending.size(); ++next) {
    const Value value = pending[next];
    const Node node = value.producer();
    if (const auto known = value.constant()) {
      for (std::size_t k = 0; k < known->size(); ++k) {
        if (known->strings.empty() && known->real(k) < 0) return false;
      }
    } else if (value.dtype() == DType::boolean || is_unsigned(value.dtype()) || node.is("ArgMax") ||
               node.is("ArgMin") || node.is("NonZero") || node.is("Shape") || node.is("Abs") ||
               node.is("Relu") || (node.is("TopK") && value == node.output(1)) ||
               node.built_by(name)) {
      continue;
    } else if (node.is("Clip") || (node.is("Mod") && node.int_attr("fmod") != 1)) {
      pending.push_back(node.input(1));
      if (node.input(2)) pending.push_back(node.input(2));
    } else if (node.is("Range")) {
      pending.insert(pending.end(), {node.input(0), node.input(2)});
    } else if (node.is("Add") || node.is("Mul") || node.is("Div") || node.is("Concat") ||
               node.is("Min") || node.is("Max")) {
      for (const Value input : node.inputs()) pending.push_back(input);
    } else if (has_trait(node, Trait::rearranges) || node.is("Cast") || node.is("Floor") ||
               node.is("ReduceSum") || node.is("CumSum")) {
      pending.push_back(node.input(0));
    } else {
      // A stored table that is too large to read is far more likely to hold positions than offsets
      // from the end.
      if (!value.is_stored_constant()) return false;
    }
    if (pending.size() > most_values) return false;
  }
  return true;
}

/// The places at which the offset reads the index of each axis after the first. A negative first
/// index is right as it is, because Gather counts it from the end. Empty if the offset is not the
/// exporter's sum.
std::vector<Use> later_indices(Value offset, std::int64_t axes) {
  std::vector<Use> uses;
  Node sum = offset.producer();
  for (std::int64_t axis = 0; axis + 1 < axes; ++axis) {
    if (axis > 0) sum = sum.input(0).producer();
    const Node product = sum.input(1).producer();
    // The exporter's sizes are vectors of one element, where a user's are scalars.
    const bool is_scaled = product.is("Mul") && product.input(1).static_shape() == Ints{1};
    const bool is_folded = sum.input(1).is_stored_constant() && sum.input(1).rank() > 0;
    if (!sum.is("Add") || (!is_scaled && !is_folded)) return {};
    if (axis > 0) uses.push_back({product, 0});
  }
  uses.push_back({sum, 0});
  return uses;
}

/// Only the exporter reads a row's length from the shape as a vector, or joins the whole shape of
/// the offset with other sizes. A program gets its sizes one by one, as scalars.
bool has_exporters_shapes(Value offset) {
  const auto is_vector = [](Value position) { return position.rank() == 1; };
  const auto is_joined = [](const Use& use) { return use.node.is("Concat"); };
  return match(offset, Add(any, Mul(any, op("Gather", op("Shape"), is_vector)))) ||
         std::ranges::any_of(offset.uses(), [&](const Use& use) {
           return use.node.is("Shape") && std::ranges::any_of(use.node.output().uses(), is_joined);
         });
}

Outcome repair(Node gather, Rewriter& rw) {
  Value x;
  if (!match(gather.input(0), op("Flatten", bind(x))) || gather.int_attr("axis").value_or(0) != 0)
    return no_match("it does not gather rows of a flattened tensor");
  if (!torch::may_be_from_torchscript(gather))
    return no_match("the TorchScript exporter did not write it");
  const std::int64_t axes = gather.input(0).producer().int_attr("axis").value_or(1);
  const bool is_reshaped = gather.output().only_consumer().is("Reshape");
  const auto uses = axes >= 2 && axes <= x.rank().value_or(64) && is_reshaped
                        ? later_indices(gather.input(1), axes)
                        : std::vector<Use>{};
  if (uses.empty()) return no_match("its index is not the exporter's offset of several indices");

  const bool is_proven = has_exporters_shapes(gather.input(1));
  if (!is_proven && torch::is_as_traced(gather.graph().model()))
    return no_match("the program computes the offset itself");

  bool found = false;
  for (std::size_t k = 0; k < uses.size(); ++k) {
    const Value index = uses[k].node.input(uses[k].position);
    if (!is_integer(index.dtype()) || is_never_negative(index)) continue;
    const Value size = rw.cast(rw.dim(x, static_cast<std::int64_t>(k) + 1), index.dtype());
    const Value is_negative = rw.less(index, rw.scalar(0, index.dtype()));
    rw.set_input(uses[k].node, uses[k].position, rw.where(is_negative, rw.add(index, size), index));
    found = true;
  }
  if (!found) return no_match("no index after the first can be negative");
  if (is_proven) return fixed("a negative index after the first reads from the row before");
  return fixed(
             "if this is x[i, j], a negative j reads from the row before; if the program computes "
             "the offset itself, it is right")
      .by(Evidence::guess)
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "index-negative-flattened",
          .summary = "Indexing by several tensors misreads a negative index",
          .severity = Severity::warning,
          .evidence = Evidence::graph_form,
          .changes_results = true,
          .ops = {"Gather"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::index_negative_flattened
