// PyTorch converts to dtype= before it reduces. The exporter converts afterwards, or not at all.
//   Cast<dtype>(Reduce(x))  ->  Reduce(Cast<dtype>(x))
//   Reduce(x)               ->  Reduce(Cast<dtype>(x)), with the new type carried to its consumers

#include "passes/rule.h"

#include "passes/pytorch/reduce/dtype_request.h"

namespace onnx_fix::passes::mean_dtype_ignored {
namespace {

constexpr std::string_view name = "mean-dtype-ignored";

/// Whether an earlier repair widened the node because a kernel was missing, to a type that loses
/// nothing.
bool was_widened_by_a_repair(Node node, DType wanted) {
  const Value input = node.input(0);
  // Inside a widened region no Cast stands before the node.
  if (node.built_by("kernel-missing") || node.built_by("operator-type-unsupported")) {
    if (holds_exactly(input.dtype(), wanted)) return true;
  }
  const Node cast = input.producer();
  return cast.is("Cast") && !cast.is_as_exported() &&
         std::ranges::none_of(input.uses(),
                              [](const Use& use) { return use.node.is_as_exported(); });
}

/// Whether the input holds only values of the wanted type, and is merely reduced in a wider one, as
/// PyTorch itself does for a half type.
bool only_accumulates_wider(Node node, const mean::DTypeRequest& request) {
  const Value input = node.input(0);
  const Node cast = input.producer();
  return cast.is("Cast") && request.late_cast &&
         holds_exactly(request.dtype, cast.input(0).dtype()) &&
         holds_exactly(input.dtype(), request.dtype);
}

bool is_satisfied(Node node, const mean::DTypeRequest& request) {
  return !is_complex(request.dtype) &&
         (node.input(0).dtype() == request.dtype || was_widened_by_a_repair(node, request.dtype) ||
          only_accumulates_wider(node, request));
}

/// Whether the recorded call already has a repaired node of its own. This node then serves only
/// another call that was merged with it.
bool call_has_been_repaired(Node node) {
  return std::ranges::any_of(node.input(0).uses(), [&](Use use) {
    return use.node.is("Cast") && use.node.built_by(name) && torch::same_call(use.node, node);
  });
}

/// PyTorch rounds to a half type and then accumulates in float32. Integers wrap around.
DType accumulator(Node node, DType wanted) {
  if (is_float(wanted)) return wanted == DType::float64 ? wanted : DType::float32;
  const Schema* schema = node.schema();
  return schema == nullptr || schema->input(0)->allows(wanted) ? wanted : DType::int64;
}

Value convert_first(Node node, DType wanted, Rewriter& rw) {
  const Value converted = rw.cast(rw.cast(node.input(0), wanted), accumulator(node, wanted));
  return rw.cast(rw.copy(node, {converted}), wanted);
}

std::string assume_flag(Node node, std::string_view dtype) {
  return fmt::format("--assume '{}:dtype={}'", display_name(node), dtype);
}

bool is_from_pytorch(Node node) { return node.graph().model().producer_name() == "pytorch"; }

/// PyTorch refuses to average integers unless it is given a dtype.
bool lost_its_dtype(Node node) {
  const DType dtype = node.input(0).dtype();
  return node.is("ReduceMean") && (is_integer(dtype) || dtype == DType::boolean) &&
         is_from_pytorch(node) && !torch::call_head(node) && node.is_as_exported() &&
         node.graph().root().is_main();
}

Outcome report_lost_dtype(Node node) {
  return cannot_fix("averages {}, which PyTorch does only with a dtype=, and the file has lost it",
                    node.input(0).dtype())
      .by(Evidence::graph_form)
      .hint(fmt::format("give the type, as in {}", assume_flag(node, "float32")));
}

/// Converts the input for one call. Returns the finding if that cannot be done.
std::optional<Outcome> apply_request(Node node, const mean::DTypeRequest& request, Rewriter& rw) {
  if (is_complex(request.dtype)) {
    return cannot_fix("{} was asked for, and ONNX has no complex {}", request.dtype, node.op())
        .hint("compute the real and imaginary parts separately in the model");
  }
  if (request.late_cast) {
    rw.move_to(request.late_cast);
    rw.replace(request.late_cast.output(), convert_first(node, request.dtype, rw));
    return std::nullopt;
  }
  const Node obstacle = retype(rw, node.output(), convert_first(node, request.dtype, rw));
  if (!obstacle) return std::nullopt;
  return cannot_fix(
             "the {} is computed in {} where {} was asked for, and that type cannot be "
             "carried through {} \"{}\"",
             mean::function_name(node), node.input(0).dtype(), request.dtype, obstacle.op(),
             display_name(obstacle))
      .hint("convert the input in the model, as in x.to(dtype).mean(), and export again");
}

/// A Cast without a recorded call may be the user's own, so its repair needs a flag.
Outcome describe_guess(Node node, DType wanted) {
  return fixed(
             "the {} is computed in {} and then cast to {}, which is wrong if the call had a "
             "dtype=",
             mean::function_name(node), node.input(0).dtype(), wanted)
      .by(Evidence::guess)
      .as(lost_its_dtype(node) ? Severity::error : Severity::note)
      .hint(fmt::format("if the call had dtype=, pass {}", assume_flag(node, format_as(wanted))))
      .unsafe();
}

Outcome repair(Node node, Rewriter& rw) {
  const std::string_view function = mean::function_name(node);
  if (function.empty() || !node.input(0) || !node.output())
    return no_match("not a reduction or softmax that takes a dtype=");
  auto requests = mean::dtype_requests(node, rw);
  if (requests.empty())
    return lost_its_dtype(node) ? report_lost_dtype(node)
                                : no_match("nothing shows that it was given a dtype=");
  std::erase_if(requests, [&](const auto& request) { return is_satisfied(node, request); });
  if (requests.empty() || call_has_been_repaired(node))
    return no_match("it computes in the type that was asked for");

  const mean::DTypeRequest& first = requests.front();
  const DType used = node.input(0).dtype();
  const bool is_guess = first.evidence == Evidence::guess;
  if (is_guess && (used == DType::unknown ||
                   !(is_from_pytorch(node) || rw.settings().allows_unsafe_fixes(rw.rule()))))
    return no_match("the Cast after it is likely the model's own");
  if (used == DType::unknown)
    return cannot_fix("{} was asked for, and the input's type is not known", first.dtype);

  for (const mean::DTypeRequest& request : requests) {
    if (auto refusal = apply_request(node, request, rw))
      return std::move(*refusal).by(request.evidence);
  }
  if (is_guess) return describe_guess(node, first.dtype);
  return fixed("the {} is computed in {} where {} was asked for", function, used, first.dtype)
      .by(first.evidence);
}

}  // namespace

Rule rule() {
  return {
      .name = name,
      .summary = "The dtype= of a mean, sum, product or softmax was dropped or applied too late",
      .evidence = Evidence::recorded_call,
      .changes_results = true,
      .ops = mean::ops_with_dtype(),
      .on_node = repair};
}

}  // namespace onnx_fix::passes::mean_dtype_ignored
