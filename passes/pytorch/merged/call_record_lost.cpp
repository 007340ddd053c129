// A merged node keeps the record of the first call only, so the other call cannot be checked.
//   avg_pool2d(x, 2), avg_pool2d(x, 2, divisor_override=?)  ->  one AveragePool, which is reported

#include "passes/rule.h"

#include "lib/provenance/merged_calls.h"
#include "lib/provenance/source_line.h"
#include "passes/pytorch/merged/hidden_arguments.h"

namespace onnx_fix::passes::call_record_lost {
namespace {

constexpr const char* keep_records =
    "export with optimize=False, which keeps the record of each call";

/// Functions whose faulty export is a formula that a user might also write, so the two can merge.
constexpr auto faulty_as_formula = std::to_array<std::string_view>(
    {"addbmm",     "addmv",        "angle",       "baddbmm",      "diagonal",
     "elu",        "erfc",         "expm1",       "floor_divide", "isclose",
     "isinf",      "log1p",        "log_sigmoid", "log_softmax",  "logaddexp",
     "logaddexp2", "logcumsumexp", "mean",        "softmax",      "special_erfcx"});

bool line_mentions(Node node, std::string_view word) {
  const auto line = source_line(node);
  return line && line->code.find(word) != std::string::npos;
}

/// A copy that call-merged made, which computes what the exporter wrote for the twin.
Outcome check_copy(Node copy) {
  const std::string_view text = copy.metadata(torch::call_key);
  const torch::CallHead head = torch::parse_call_head(text);
  const auto uses = copy.output().uses();
  const auto is_in_call = [&](const Use& use) {
    return torch::is_split_off(use.node) && use.node.metadata(torch::call_key) == text;
  };
  if (!copy.is_as_exported() || std::ranges::any_of(uses, is_in_call))
    return no_match("not the last node of its call");
  const bool is_nameless =
      std::ranges::any_of(uses, [](const Use& use) { return torch::is_split_off(use.node); });
  if (is_nameless && head.is("aten.scatter_reduce") && copy.string_attr("reduction") == "none") {
    return cannot_fix(
               "a second scatter was merged with the mean \"{}\", and the file does not show "
               "whether it is a mean too",
               head.name)
        .as(Severity::error)
        .hint(keep_records);
  }
  const merged::HiddenArgument* hidden = merged::passed_hidden_argument(text);
  if (hidden == nullptr) return no_match("the nodes show all the arguments of the call");
  if (!is_nameless && !torch::is_read_as(copy.output(), torch::name_stem(head.name)) &&
      !torch::is_read_as(copy.output(), "getitem")) {
    return no_match("the twin is a call of another function");
  }
  return cannot_fix(
             "a second call was merged with \"{}\" and its {} is lost, so it is left as it was "
             "exported",
             head.name, hidden->name)
      .as(hidden->severity)
      .hint(keep_records);
}

Outcome check_shared(Node node, const torch::MergedCall& call) {
  const std::string_view own = torch::name_stem(call.head.name);
  const merged::HiddenArgument* hidden = merged::hidden_argument(call.head);
  const bool is_passed = merged::passed_hidden_argument(torch::call_text(node)) != nullptr;
  const bool is_corrected = !node.is_as_exported();
  bool has_repeat = !call.merged_readers.empty();
  for (const torch::TwinUse& twin : call.twin_uses) {
    const std::string_view stem = torch::name_stem(twin.name);
    const bool is_other_function = stem != own && stem != "getitem";
    if (twin.is_shared && ((is_corrected && (is_passed || is_other_function)) ||
                           (is_other_function && stem == "scatter_reduce" &&
                            node.string_attr("reduction") == "none"))) {
      return cannot_fix(
                 "the calls \"{}\" and \"{}\" differ, and {} \"{}\" reads both through one input",
                 call.head.name, twin.name, twin.use.node.op(), display_name(twin.use.node))
          .as(Severity::error)
          .hint(keep_records);
    }
    const bool is_late_dtype = stem == "mean" || stem.ends_with("softmax");
    if (is_other_function && !is_corrected && (!is_late_dtype || node.is("Cast")) &&
        std::ranges::find(faulty_as_formula, stem) != faulty_as_formula.end()) {
      return cannot_fix(
                 "the call \"{}\" was merged into this node and its record is lost, so it could "
                 "not be repaired",
                 twin.name)
          .hint(keep_records);
    }
    has_repeat = has_repeat || !is_other_function;
  }
  if (hidden == nullptr || is_passed || !has_repeat)
    return no_match("the calls that it serves cannot differ in a way that is known to be wrong");
  const bool is_mentioned = line_mentions(node, hidden->name);
  if (!is_mentioned && !hidden->explains_a_repeat)
    return no_match("the same call is often made twice");
  return cannot_fix(
             "a second call was merged with \"{}\"; if that call passed {}, the argument is lost",
             call.head.name, hidden->name)
      .as(is_mentioned && hidden->explains_a_repeat ? Severity::error : Severity::warning)
      .hint(keep_records);
}

Outcome report(Node node, Rewriter& /*rw*/) {
  if (torch::is_split_off(node)) return check_copy(node);
  const auto* call = node.graph().model().analysis<torch::MergedCalls>().ending_at(node);
  return call != nullptr ? check_shared(node, *call) : no_match("it serves only one call");
}

}  // namespace

Rule rule() {
  return {.name = "call-record-lost",
          .summary = "A call was merged with another, and its own arguments are lost",
          .severity = Severity::warning,
          .evidence = Evidence::recorded_call,
          .on_node = report};
}

}  // namespace onnx_fix::passes::call_record_lost
