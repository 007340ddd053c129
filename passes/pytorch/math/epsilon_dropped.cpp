// The exporter's optimizer deletes `x + 0`, and treats any constant within 1e-8 of 0 as 0. The call
// that read the sum still names it, and that call's line of Python may still hold the number.
//   Div(x, n)  ->  Div(x, n + epsilon), and the same for a logarithm, a root or a power

#include "passes/rule.h"

#include "lib/provenance/source_addends.h"
#include "lib/provenance/source_line.h"

namespace onnx_fix::passes::epsilon_dropped {
namespace {

constexpr double largest_dropped = 1e-8;

/// The calls that turn an error of 1e-8 at 0 into an infinity or a NaN.
bool is_singular_at_zero(const torch::CallHead& head) {
  static constexpr std::array calls{"aten.div",   "aten.reciprocal", "aten.log",   "aten.log2",
                                    "aten.log10", "aten.sqrt",       "aten.rsqrt", "aten.pow"};
  return std::ranges::any_of(calls, [&](std::string_view call) { return head.is(call); });
}

bool only_reshapes(Node node) {
  return node.is("Unsqueeze") || node.is("Reshape") || node.is("Expand");
}

bool reaches_singularity(Node node) {
  constexpr int most_steps = 4;
  for (int step = 0; step < most_steps && only_reshapes(node); ++step) {
    const auto uses = node.output().uses();
    node = uses.empty() ? Node{} : uses.front().node;
  }
  return is_singular_at_zero(torch::call_head(node));
}

/// Whether the recorded call names a sum for this input, while the node reads another value.
bool lost_sum(Node reader, std::size_t position, const torch::Call& call) {
  const torch::Argument& named = call.arg(position);
  const Value operand = reader.input(position);
  if (named.kind != torch::Argument::Kind::value || torch::name_stem(named.text) != "add")
    return false;
  // In float16 so small a number is 0 for PyTorch too.
  if (!is_float(operand.dtype()) || operand.dtype() == DType::float16) return false;
  const Node producer = operand.producer();
  if (operand.is_stored_constant() || operand.name() == named.text ||
      torch::same_call(producer, reader))
    return false;
  // A fusion, as of MatMul and Add, may record no call or only the first.
  const torch::CallHead head = torch::call_head(producer);
  if (producer.is("Gemm") && !head.is("aten.linear") && !head.is("aten.addmm")) return false;
  return head ? head.name != named.text : !producer || producer.is("Cast");
}

/// The optimizer also merges equal sums, so that the consumer of the second reads the first.
bool may_be_merged_sum(Value operand) {
  return torch::call_head(operand.producer()).is("aten.add") && !operand.only_consumer();
}

/// Whether the bracketed sum stands where the call's argument would.
bool is_argument(const Addend& addend, const torch::Call& call, std::size_t position) {
  const auto is_called = [&](const std::string& word) { return call.is("aten." + word); };
  if (call.is("aten.div")) {
    const std::string& word = position == 0 ? addend.after : addend.before;
    return word == "/" || word == "div" || (position == 1 && word == "/=");
  }
  return is_called(addend.before) || is_called(addend.after) ||
         (call.is("aten.reciprocal") && addend.before == "/") ||
         (call.is("aten.pow") && addend.after == "**") ||
         (call.is("aten.unsqueeze") && addend.after == "[");
}

std::optional<double> written_epsilon(Node reader, std::size_t position, const torch::Call& call) {
  std::optional<double> epsilon;
  for (const Addend& addend : literal_addends(innermost_code(reader))) {
    if (addend.number > largest_dropped || !is_argument(addend, call, position)) continue;
    if (epsilon && epsilon != addend.number) return std::nullopt;
    epsilon = addend.number;
  }
  return epsilon;
}

/// What --assume says about any node of the reader's call.
Assumption assumed_for_call(Node reader, const Rewriter& rw) {
  const auto site = rw.settings().assumptions.empty() ? std::nullopt : torch::CallSite::of(reader);
  for (const Node node : site ? site->nodes() : Nodes{}) {
    if (Assumption assumed = rw.assumed(node); assumed.epsilon) return assumed;
  }
  return {};
}

Outcome repair(Node reader, Rewriter& rw) {
  if (torch::call_head(reader).arguments.find("%add") == std::string_view::npos)
    return no_match("its call reads no sum");
  const auto call = torch::recorded_call(reader);
  if (!call || !reader.is_as_exported())
    return no_match("it is not a recorded call as it was exported");
  if (!reaches_singularity(reader))
    return no_match("no division, logarithm, root or power reads the value");
  const Assumption assumed = assumed_for_call(reader, rw);
  // A glob matches many nodes, so it only fills in what the file does not show.
  const bool is_named = assumed.epsilon && assumed.glob.find('*') == std::string::npos;

  std::optional<double> restored;
  bool is_assumed = false;
  for (std::size_t position = 0; position < (call->is("aten.div") ? 2U : 1U); ++position) {
    if (!lost_sum(reader, position, *call)) continue;
    const Value operand = reader.input(position);
    auto epsilon = is_named ? assumed.epsilon : written_epsilon(reader, position, *call);
    if (!epsilon && may_be_merged_sum(operand)) continue;
    is_assumed = is_assumed || is_named || !epsilon;
    if (!epsilon) epsilon = assumed.epsilon;
    if (epsilon == 0) continue;
    if (!epsilon) {
      return cannot_fix(
                 "the exporter dropped a term of at most 1e-8 from this operand, and the file does "
                 "not hold its value; unless it was 0, nothing guards against 0 here any more")
          .as(Severity::warning)
          .hint(fmt::format(
              "give the term, as in --assume '{}:epsilon=1e-8', or export with optimize=False",
              display_name(reader)));
    }
    rw.set_input(reader, position, rw.add(operand, rw.scalar(*epsilon, operand.dtype())));
    restored = epsilon;
  }
  if (!restored) return no_match("no term was dropped from its operands");
  return fixed("the exporter treated + {} as + 0 and dropped it", *restored)
      .by(is_assumed ? Evidence::assumption : Evidence::recorded_call);
}

}  // namespace

Rule rule() {
  return {.name = "epsilon-dropped",
          .summary = "The exporter removed a guard such as + 1e-8",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Div", "Reciprocal", "Log", "Sqrt", "Pow", "Unsqueeze", "Reshape", "Expand"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::epsilon_dropped
