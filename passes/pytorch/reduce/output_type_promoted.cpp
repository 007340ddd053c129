// The exporter converts the operands of some calls to the type that PyTorch computes in, and adds a
// conversion back. The graph's signature still names the call itself, so an output misses the
// conversion back.
//   output = ReduceSum(Cast<float32>(x))  ->  output = Cast<type of x>(ReduceSum(Cast<float32>(x)))

#include "passes/rule.h"

#include "lib/provenance/output_call.h"
#include "lib/provenance/signature.h"
#include "lib/provenance/source_line.h"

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

bool has_only_promoted_operands(const torch::Call& call) {
  return !call.keyword("dtype") &&
         std::ranges::all_of(call.args, [](const torch::Argument& operand) {
           return operand.kind != torch::Argument::Kind::value ||
                  torch::names_promotion(operand.text);
         });
}

/// The type that a call's tensors had before they were converted to the type of its result. The
/// search ignores which call a node records, since an optimizer may have merged it with another's.
DType type_before_promotion(Node last) {
  constexpr std::size_t max_values = 64;
  const DType computed = last.output().dtype();
  DType found = DType::unknown;
  Values sources = last.inputs();
  for (std::size_t next = 0; next < std::min(sources.size(), max_values); ++next) {
    const Node node = sources[next].producer();
    const DType source = node.input(0).dtype();
    if (node.is("Cast") && sources[next].dtype() == computed && source != computed) {
      if (is_float(found) && is_float(source) && source != found) return DType::unknown;
      if (!is_float(found)) found = source;
    } else if (node && !node.is("Shape")) {
      for (const Value input : node.inputs()) sources.push_back(input);
    }
  }
  return found;
}

/// A reduction of a scalar does nothing, so only the conversion before it is left.
DType type_before_vanished_call(Node cast) {
  if (!cast.is("Cast") || cast.input(0).rank().value_or(0) != 0) return DType::unknown;
  // The call is gone, and its source line alone can show that the wider type was asked for.
  const auto line = source_line(cast);
  const bool asked = line && line->code.find("dtype") != std::string::npos;
  return asked ? DType::unknown : cast.input(0).dtype();
}

DType intended_type(Value output, std::string_view fx_name) {
  const Node node = torch::node_of_call(output);
  const auto call = torch::recorded_call(node);
  DType source = DType::unknown;
  if (call && torch::names_promotion(call->name)) {
    source = type_before_vanished_call(node);
  } else if (call && call->name == fx_name && has_only_promoted_operands(*call)) {
    source = type_before_promotion(node);
  }
  // FX avoids the names of Python's own functions by numbering them: `sum_1`, `abs_1`.
  const bool promoted = returns_source_type(torch::name_stem(fx_name), source, output.dtype());
  return promoted ? source : DType::unknown;
}

Outcome repair(Graph graph, Rewriter& rw) {
  const Values outputs = graph.outputs();
  const auto names = torch::output_names(graph);
  Outcome outcome = no_match("no output keeps the type that its call computed in");
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Value output = outputs[i];
    const DType wanted = intended_type(output, names[i]);
    if (wanted == DType::unknown) continue;
    rw.move_to(output.producer());
    replace_output(rw, output, rw.cast(output, wanted));
    // One finding covers all the outputs, and the rewriter adds the name of each output that
    // changes.
    if (outcome.kind != Outcome::Kind::no_match) continue;
    outcome = fixed("the result stays {} where PyTorch's {} returns {}", output.dtype(),
                    torch::name_stem(names[i]), wanted)
                  .at(output.producer());
  }
  return outcome;
}

}  // namespace

Rule rule() {
  return {.name = "output-type-promoted",
          .summary = "An output keeps the type that a call computed in, not the one it returns",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::output_type_promoted
