#include "lib/legalize/known_failures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/legalize/node_form.h"

namespace onnx_fix {

std::string KnownFailures::key(Node node, const Profile& profile, const Legalizer::Options& options,
                               const Jumps& jumps) {
  if (node.schema() == nullptr || node.fault() != nullptr || !node.subgraphs().empty() ||
      node.input_count() == 0)
    return {};
  std::string text = fmt::format("{} {} {} {} {} {} {} {} {} {}", fmt::ptr(&profile),
                                 fmt::ptr(node.graph().data()), fmt::ptr(node.schema()),
                                 fmt::ptr(jumps.anywhere.data()), fmt::ptr(jumps.nearby.data()),
                                 options.may_change_type, options.may_keep_operator,
                                 options.may_be_inexact, options.max_cost, input_forms(node));
  for (const Value input : node.inputs()) {
    // Lowerings follow Casts, sequences and computed sizes back to where they come from.
    const bool is_plain = input.type().kind == Type::Kind::tensor && is_float(input.dtype()) &&
                          !input.producer().is("Cast");
    const auto elements = input.constant();
    if (input && !is_plain && !(elements && input.is_stored_constant())) return {};
    if (elements) text += fmt::format(" {} {}", elements->ints, elements->reals);
    text += input.uniform() ? fmt::format(" ={}", input.uniform().value_or(0)) : " ?";
  }
  for (const Value output : node.outputs())
    text += fmt::format(" {} {}", output.is_used(), output.is_graph_output());
  for (const Objection& objection : profile.check(node))
    text += fmt::format(" {}", fmt::ptr(objection.limit));
  for (const std::string& name : node.attr_names())
    text += fmt::format(" {}={}", name, attribute_text(node, name));
  return text;
}

}  // namespace onnx_fix
