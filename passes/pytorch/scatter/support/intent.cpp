#include "passes/pytorch/scatter/support/intent.h"

#include <algorithm>
#include <charconv>

#include "lib/graph/generated_name.h"
#include "lib/provenance/exporter.h"
#include "lib/provenance/fx_name.h"
#include "lib/provenance/merged_calls.h"
#include "lib/provenance/recorded_call.h"

namespace onnx_fix::passes::scatter {
namespace {

// In a branch, the exporter adds the branch's name to a value's.
std::string_view without_branch(std::string_view name) {
  return name.substr(0, std::min(name.find("_true_graph_"), name.find("_false_graph_")));
}

// On rank 0, the call ends in a Squeeze.
Node last_of_call(Node node) {
  const Node next = node.output().only_consumer();
  return next.is("Squeeze") && !next.input(1) && node.input(0).rank() == 1 ? next : node;
}

bool node_is_named(Node node, std::string_view call) {
  constexpr std::string_view prefix = "node_";
  return std::ranges::any_of(Nodes{node, last_of_call(node)}, [&](Node named) {
    return named.name().starts_with(prefix) &&
           torch::name_stem(named.name().substr(prefix.size())) == call;
  });
}

/// The user may have chosen the name of a graph's output, so the node's own name overrules it.
bool output_is_named(Node node, std::string_view call) {
  const Value output = node.output();
  const bool may_be_users = output.is_graph_output() && output.graph().is_main() &&
                            (torch::has_torchscript_name(node) || node_is_named(node, "scatter"));
  return !may_be_users && torch::name_stem(without_branch(output.name())) == call;
}

bool is_named(Node node, std::string_view call) {
  // A repair's replacement takes over the names, and an optimizer may have erased its mark.
  if (is_generated_name(node.input(1).name())) return false;
  return node_is_named(node, call) || output_is_named(node, call) ||
         output_is_named(last_of_call(node), call);
}

bool is_torch_2_8_or_later(std::string_view version) {
  int major = 0;
  int minor = 0;
  const auto* end = version.data() + version.size();
  const auto* dot = std::from_chars(version.data(), version.data() + version.size(), major).ptr;
  if (dot != end) std::from_chars(dot + 1, end, minor);
  return std::pair(major, minor) >= std::pair(2, 8);
}

}  // namespace

Intent intent_of(Node node, const Rewriter& rw) {
  Intent intent;
  if (const auto call = torch::recorded_call(node)) {
    intent.evidence = Evidence::recorded_call;
    // For any other call, the node's own reduction is the one that was meant.
    intent.reduction = reduction_of(node);
    if (call->is("aten.scatter_reduce")) {
      intent.reduction = parse_reduction(call->arg(4, "reduce").text);
      intent.include_self = call->arg(5, "include_self").boolean().value_or(true);
    }
  } else if (torch::is_split_off(node)) {
    // A call that was merged with a mean is an overwrite. One that was merged with an overwrite was
    // split off because its name says scatter_reduce.
    const auto first = torch::parse_call_head(node.metadata(torch::call_key));
    intent.evidence = Evidence::exporter_name;
    intent.is_named_reduce =
        !first.is("aten.scatter_reduce") && torch::is_read_as(node.output(), "scatter_reduce");
    if (!intent.is_named_reduce) intent.reduction = reduction_of(node);
  } else if (node.graph().model().producer_name() == "pytorch" ||
             node.name().starts_with("node_")) {
    intent.is_named_reduce = is_named(node, "scatter_reduce");
    if (!intent.is_named_reduce && is_named(node, "scatter")) intent.reduction = reduction_of(node);
    if (intent.is_named_reduce || intent.reduction) intent.evidence = Evidence::exporter_name;
  }
  const Assumption assumed = rw.assumed(node);
  if (assumed.reduce) intent.reduction = parse_reduction(*assumed.reduce);
  if (assumed.include_self) intent.include_self = assumed.include_self;
  if (assumed.reduce || assumed.include_self) intent.evidence = Evidence::assumption;
  return intent;
}

bool fill_would_show(Node node) {
  const auto is_constant = [](Value value) {
    return value.is_stored_constant() || value.constant();
  };
  if (is_constant(node.input(0)) && is_constant(node.input(1))) return false;
  // The fill of a merged call may have been merged with a scatter of zeros that the user wrote.
  if (torch::is_split_off(node) && fill_before(node)) return false;
  const Graph graph = node.graph();
  const Model& model = graph.model();
  return model.producer_name() != "pytorch" || is_torch_2_8_or_later(model.producer_version()) ||
         node_is_named(node, "scatter_reduce");
}

bool is_fill(Node node) {
  return std::ranges::any_of(node.output().uses(), [&](const Use& use) {
    return use.node.is("ScatterElements") && fill_before(use.node) == node;
  });
}

}  // namespace onnx_fix::passes::scatter
