#include <algorithm>
#include <array>

#include "lib/provenance/call_site.h"
#include "lib/provenance/fx_name.h"
#include "lib/provenance/signature.h"
#include "lib/provenance/source_line.h"
#include "lib/rewrite/retype.h"
#include "lib/rewrite/rule.h"

// The exporter converts the operands of some calls to the type that PyTorch computes in, and adds a
// conversion back. The graph's signature still names the call, so an output skips that last step.

namespace onnx_fix::passes::output_type_promoted {
namespace {

constexpr std::array<std::string_view, 13> widened_functions{
    "abs",  "amax",           "amin",   "cumprod", "cumsum", "l1_loss", "mse_loss",
    "prod", "smooth_l1_loss", "square", "std",     "sum",    "var"};

/// Whether `function` of `source` computes in `computed`, and returns `source`.
bool returns_source_type(std::string_view function, DType source, DType computed) {
  if (function == "all" || function == "any") {
    return source == DType::uint8 && computed == DType::boolean;
  }
  return is_half(source) && computed == DType::float32 &&
         std::ranges::find(widened_functions, function) != widened_functions.end();
}

/// The type that the call's tensors had before the exporter converted them all.
DType type_before_promotion(const torch::CallSite& site) {
  const auto is_own_operand = [](const torch::Argument& argument) {
    return argument.kind == torch::Argument::Kind::value && !torch::names_promotion(argument.text);
  };
  if (site.call().keyword("dtype") || std::ranges::any_of(site.call().args, is_own_operand)) {
    return DType::unknown;
  }
  DType found = DType::unknown;
  for (const Value operand : site.inputs()) {
    if (!operand.producer().is("Cast") ||
        torch::same_call(operand.producer(), site.nodes().back())) {
      continue;
    }
    const DType source = operand.producer().input(0).dtype();
    if (is_float(found) && is_float(source) && source != found) return DType::unknown;
    if (!is_float(found)) found = source;
  }
  return found;
}

/// A reduction of a scalar does nothing, so only the conversion before it is left.
DType type_before_vanished_call(Node cast) {
  if (!cast.is("Cast") || cast.input(0).rank() != 0) return DType::unknown;
  // The call is gone, and its source line alone can show that the wider type was asked for.
  const auto line = source_line(cast);
  const bool asked = line && line->code.find("dtype") != std::string::npos;
  return asked ? DType::unknown : cast.input(0).dtype();
}

/// An output that is returned twice goes through an Identity of no call.
Node last_node_of_call(Value output) {
  const Node node = output.producer();
  return node.is("Identity") && !torch::call_head(node) ? node.input(0).producer() : node;
}

DType intended_type(Value output, std::string_view fx_name) {
  const Node node = last_node_of_call(output);
  const std::string_view call = torch::call_head(node).name;
  DType source = DType::unknown;
  if (torch::names_promotion(call)) {
    source = type_before_vanished_call(node);
  } else if (const auto site = call == fx_name ? torch::CallSite::of(node) : std::nullopt) {
    source = type_before_promotion(*site);
  }
  // FX avoids the names of Python's own functions by numbering them: `sum_1`, `abs_1`.
  const bool promoted = returns_source_type(torch::name_stem(fx_name), source, output.dtype());
  return promoted ? source : DType::unknown;
}

Outcome repair(Node node, Rewriter& rw) {
  const Value output = node.output();
  if (!output.is_graph_output() || !node.graph().is_main()) return no_match();
  const Values outputs = node.graph().outputs();
  const auto names = torch::output_names(node.graph());
  if (names.empty()) return no_match();
  const auto position = std::ranges::find(outputs, output) - outputs.begin();
  const std::string_view fx_name = names[static_cast<std::size_t>(position)];
  const DType wanted = intended_type(output, fx_name);
  if (wanted == DType::unknown) return no_match();

  replace_output(rw, output, rw.cast(output, wanted));
  return fixed("output \"{}\" is {} where PyTorch's {} returns {}", output.name(), output.dtype(),
               torch::name_stem(fx_name), wanted);
}

}  // namespace

Rule rule() {
  return {.name = "output-type-promoted",
          .summary = "An output keeps the type that a call computed in, not the one it returns",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .on_node = repair};
}

}  // namespace onnx_fix::passes::output_type_promoted
