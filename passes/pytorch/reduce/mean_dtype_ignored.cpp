#include <algorithm>
#include <string>

#include "lib/provenance/call_site.h"
#include "lib/provenance/recorded_call.h"
#include "lib/rewrite/retype.h"
#include "passes/pytorch/reduce/dtype_request.h"

// PyTorch converts to dtype= before it reduces. The exporter converts afterwards, or not at all.

namespace onnx_fix::passes::mean_dtype_ignored {
namespace {

constexpr std::string_view name = "mean-dtype-ignored";

/// Whether the input holds only values of the wanted type, and is merely reduced in a wider one.
bool is_met(Node node, const mean::DTypeRequest& request) {
  const Value input = node.input(0);
  if (is_complex(request.dtype)) return false;
  if (input.dtype() == request.dtype) return true;
  // Inside a widened region no Cast stands before the node.
  const bool is_widened =
      node.built_by("kernel-missing") || node.built_by("operator-type-unsupported");
  if (is_widened && holds_exactly(input.dtype(), request.dtype)) return true;
  const Node cast = input.producer();
  if (!cast.is("Cast")) return false;
  // A rule chose this type, perhaps for want of a kernel.
  const auto is_ours = [](const Use& use) { return !use.node.is_as_exported(); };
  if (!cast.is_as_exported() && std::ranges::all_of(input.uses(), is_ours)) return true;
  return request.late_cast && holds_exactly(request.dtype, cast.input(0).dtype()) &&
         holds_exactly(input.dtype(), request.dtype);
}

/// A node that two calls shared keeps the record of the first, though an earlier run has given that
/// call a node of its own.
bool was_split_off(Node node) {
  const Value input = node.input(0);
  return !node.built_by(name) && std::ranges::any_of(input.uses(), [&](Use use) {
    return use.node.is("Cast") && use.node.built_by(name) && torch::same_call(use.node, node);
  });
}

/// PyTorch rounds to a half type and then accumulates in float32; integers it wraps.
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

Outcome describe(Node node, const mean::DTypeRequest& request, const Rewriter& rw) {
  const std::string_view function = mean::function_name(node);
  const DType used = node.input(0).dtype();
  if (request.evidence != Evidence::guess) {
    return fixed("the {} is computed in {} where {} was asked for", function, used, request.dtype)
        .by(request.evidence);
  }
  if (!is_from_pytorch(node) && !rw.settings().unsafe_fixes) return no_match();
  return fixed("the {} is computed in {} and then cast to {}, as a late dtype= would be", function,
               used, request.dtype)
      .by(Evidence::guess)
      .as(lost_its_dtype(node) ? Severity::error : Severity::note)
      .hint(fmt::format("if the call had dtype=, pass {}",
                        assume_flag(node, format_as(request.dtype))))
      .unsafe();
}

Outcome repair(Node node, Rewriter& rw) {
  if (mean::function_name(node).empty() || !node.input(0) || !node.output()) return no_match();
  const Value input = node.input(0);
  auto requests = mean::dtype_requests(node, rw);
  if (requests.empty() && lost_its_dtype(node)) {
    return cannot_fix(
               "averages {}, which PyTorch does only with a dtype=, and the file has lost it",
               input.dtype())
        .by(Evidence::graph_form)
        .hint(fmt::format("give the type, as in {}", assume_flag(node, "float32")));
  }
  std::erase_if(requests, [&](const auto& request) { return is_met(node, request); });
  if (requests.empty() || was_split_off(node)) return no_match();
  if (input.dtype() == DType::unknown) {
    if (requests.front().evidence == Evidence::guess) return no_match();
    return needs_types("{} was asked for, and the input's type is not known",
                       requests.front().dtype);
  }

  for (const mean::DTypeRequest& request : requests) {
    if (is_complex(request.dtype)) {
      return cannot_fix("{} was asked for, and ONNX has no complex {}", request.dtype, node.op())
          .by(request.evidence)
          .hint("compute the real and imaginary parts separately in the model");
    }
    if (request.late_cast) {
      rw.move_to(request.late_cast);
      rw.replace(request.late_cast.output(), convert_first(node, request.dtype, rw));
    } else if (const Node user =
                   retype(rw, node.output(), convert_first(node, request.dtype, rw))) {
      return cannot_fix(
                 "the {} is computed in {} where {} was asked for, and that type cannot be "
                 "carried through {} \"{}\"",
                 mean::function_name(node), input.dtype(), request.dtype, user.op(),
                 display_name(user))
          .by(request.evidence)
          .hint("convert the input in the model, as in x.to(dtype).mean(), and export again");
    }
  }
  return describe(node, requests.front(), rw);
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
