#include "lib/compare/verdicts/findings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

namespace onnx_fix::verify {

Finding finding_at(const report::RuleInfo& kind, Node node, std::string message, std::string hint,
                   std::optional<Departure> departure) {
  Finding finding{.rule = std::string(kind.name),
                  .severity = kind.severity,
                  .message = std::move(message),
                  .hint = std::move(hint),
                  .evidence = Evidence::runtime,
                  .departure = std::move(departure)};
  if (!node) return finding;
  finding.scope = node.graph().scope();
  finding.op = node.op();
  finding.node = display_name(node);
  locate_in_python(finding, node);
  return finding;
}

Departure departure_of(const std::string& value, const Difference& difference, const Side& tested,
                       const DataSet& set, std::string reference) {
  return {.kind = difference.has_other_form() ? Departure::Kind::shape : Departure::Kind::values,
          .value = value,
          .reference_value = value,
          .inputs = set.label,
          .runtime = tested.runner().title(),
          .reference = std::move(reference),
          .detail = difference.extent(),
          .max_error = difference.max_error(),
          .mean_error = difference.mean_error(),
          .cosine = difference.cosine(),
          .snr_db = difference.snr_db()};
}

Departure failure_of(const Results& tested, std::string cause, const DataSet& set) {
  return {.kind = tested.load_error ? Departure::Kind::does_not_load : Departure::Kind::fails,
          .inputs = set.label,
          .runtime = tested.side->runner().title(),
          .reference = tested.side->is_in_onnxruntime() ? "" : "ONNX Runtime",
          .detail = std::move(cause)};
}

std::vector<std::string> departing_outputs(const Comparison& comparison, std::size_t set,
                                           const Interface& interface) {
  std::vector<std::string> names;
  for (const ComparedValue* value : comparison.departing(set)) {
    if (find_port(interface.outputs, value->name) != nullptr) names.push_back(value->name);
  }
  return names;
}

std::string before_outputs(const Departure& departure) {
  std::vector<std::string> later = departure.outputs;
  std::erase(later, departure.value);
  if (later.empty()) return {};
  return fmt::format(". It is the first value to depart, before the {} {}",
                     later.size() == 1 ? "output" : "outputs", fmt::join(later, ", "));
}

}  // namespace onnx_fix::verify
