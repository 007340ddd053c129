// PyTorch counts the elements of arange(0, 1, 0.01) in float64, and gets 100. Range counts them
// from the float32 operands, and gets 101.
//   Range(start, end, step)  ->  Range(start, start + (count - 0.5) * step, step)

#include "passes/rule.h"

#include "lib/provenance/merged_calls.h"

namespace onnx_fix::passes::arange_length_rounded {
namespace {

Outcome describe(double exported, double wanted) {
  return fixed("arange was counted in float32, and has {} elements where PyTorch has {}", exported,
               wanted);
}

Outcome repair_range(Node range, Rewriter& rw) {
  const auto call = torch::recorded_call(range, "aten.arange");
  const Value step_value = range.input(2);
  if (!call || call->args.size() < 2) return no_match("not an arange call with a start and an end");
  if (step_value.dtype() != DType::float32) return no_match("it does not count in float32");
  const auto start = call->arg(0).number();
  const auto end = call->arg(1).number();
  const auto step = call->arg(2, "step") ? call->arg(2, "step").number() : 1.0;
  if (!start || !end || !step || step_value.uniform() != static_cast<float>(*step))
    return no_match("its bounds and its step are not the recorded numbers");

  const double wanted = std::ceil((*end - *start) / *step);
  const float span = static_cast<float>(*end) - static_cast<float>(*start);
  const double exported = std::ceil(static_cast<double>(span) / *step_value.uniform());
  if (std::abs(exported - wanted) != 1) return no_match("it has as many elements as in PyTorch");
  // With the limit half a step before the next element, rounding cannot change the count.
  const Value limit = rw.scalar(*start + (wanted - 0.5) * *step, DType::float32);
  rw.replace(range.output(), rw.copy(range, {range.input(0), limit}));
  return describe(exported, wanted);
}

/// The size that PyTorch traced where `value` now has `length`, if the two are one apart.
std::optional<std::int64_t> traced_length(Value value, std::int64_t length) {
  const auto declared = value.declared_type();
  if (!declared || !declared->shape || value.rank() != std::ssize(*declared->shape))
    return std::nullopt;
  for (std::size_t axis = 0; axis < declared->shape->size(); ++axis) {
    const auto traced = (*declared->shape)[axis].size;
    const bool is_off_by_one = traced == length - 1 || traced == length + 1;
    if (is_off_by_one && value.dim(static_cast<std::int64_t>(axis)) == length) return traced;
  }
  return std::nullopt;
}

/// The optimizer folds the Range into an initializer, which keeps only the call's name. The shapes
/// declared for its consumers are still those that PyTorch traced.
std::optional<std::int64_t> wanted_length(Value folded) {
  const std::int64_t length = folded.dim(0).value_or(0);
  if (torch::name_stem(folded.name()) != "arange" || !folded.is_stored_constant() ||
      !is_float(folded.dtype()) || folded.rank() != 1 || length < 2) {
    return std::nullopt;
  }
  // An output must keep its name, and the name of a user's buffer is no evidence.
  if (folded.is_graph_output() || torch::is_named_by_user(folded)) return std::nullopt;
  for (const Use& use : torch::uses_as(folded, "arange")) {
    if (const auto traced = traced_length(use.node.output(), length)) return traced;
  }
  return std::nullopt;
}

Value resized(Rewriter& rw, Value steps, std::int64_t wanted) {
  const auto part = [&](std::int64_t from, std::int64_t to) {
    return rw.slice(steps, rw.ints({from}), rw.ints({to}), {0});
  };
  if (wanted < steps.dim(0)) return part(0, wanted);
  const Value last = part(wanted - 2, wanted - 1);
  return rw.concat({steps, rw.add(last, rw.sub(last, part(wanted - 3, wanted - 2)))});
}

Outcome repair_folded(Graph graph, Rewriter& rw) {
  if (!torch::has_traced_shapes(graph))
    return no_match("the graph has no shapes that PyTorch traced");
  Outcome outcome = no_match("no folded arange differs from its traced length");
  for (const Value folded : graph.initializers()) {
    const auto wanted = wanted_length(folded);
    if (!wanted) continue;
    outcome = describe(static_cast<double>(folded.dim(0).value_or(0)), static_cast<double>(*wanted))
                  .by(Evidence::exporter_name)
                  .at(folded.uses().front().node);
    rw.move_to(graph);
    const auto uses = torch::uses_as(folded, "arange");
    const Value right = resized(rw, folded, *wanted);
    for (const Use& use : uses) rw.set_input(use.node, use.position, right);
  }
  return outcome;
}

}  // namespace

Rule rule() {
  return {.name = "arange-length-rounded",
          .summary = "arange with a fractional step has one element too many or too few",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Range"},
          .on_node = repair_range,
          .on_graph = repair_folded};
}

}  // namespace onnx_fix::passes::arange_length_rounded
