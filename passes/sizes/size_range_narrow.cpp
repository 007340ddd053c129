// torch.export records the sizes for which its trace holds: `{s0: VR[2, int_oo], s1: VR[1, 2]}`.
// An upper limit, or a lower limit above 2, often marks a Python branch of which only one side was
// traced.

#include "passes/rule.h"

#include <charconv>

namespace onnx_fix::passes::size_range_narrow {
namespace {

/// Takes the text up to a separator, and the separator.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + separator.size()));
  return head;
}

std::optional<std::int64_t> number_in(std::string_view text) {
  std::int64_t number = 0;
  const bool is_read =
      std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc{};
  return is_read ? std::optional(number) : std::nullopt;
}

Outcome report(Model& model, Rewriter& /*rw*/) {
  std::string_view text =
      model.main_graph().metadata("pkg.torch.export.ExportedProgram.range_constraints");
  if (text.empty() || !sizes::has_dynamic_input(model))
    return no_match("no dynamic size has a recorded range");
  std::vector<std::string> narrow;
  take_until(text, "{");
  while (!text.empty()) {
    const std::string_view name = take_until(text, ": VR[");
    const std::int64_t least = number_in(take_until(text, ", ")).value_or(0);
    const std::int64_t most = number_in(take_until(text, "]")).value_or(INT64_MAX);
    take_until(text, ", ");
    const bool has_end = most <= INT32_MAX;
    // Every range starts at 2 or below, and those of u0, u1 … are for sizes that depend on data.
    if (!name.starts_with('s') || (least <= 2 && !has_end)) continue;
    narrow.push_back(has_end ? fmt::format("`{}` from {} to {}", name, least, most)
                             : fmt::format("`{}` from {} up", name, least));
  }
  if (narrow.empty()) return no_match("every recorded range is the usual one");
  return cannot_fix("PyTorch traced the model only for {}", fmt::join(narrow, ", "))
      .hint(
          "if you did not ask for that range, a branch on the size may be frozen; compare with "
          "PyTorch outside it");
}

}  // namespace

Rule rule() {
  return {.name = "size-range-narrow",
          .summary = "The export was traced for a narrow range of a dynamic size",
          .severity = Severity::note,
          .evidence = Evidence::recorded_call,
          .on_model = report};
}

}  // namespace onnx_fix::passes::size_range_narrow
