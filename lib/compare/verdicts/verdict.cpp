#include "lib/compare/verdicts/verdict.h"

#include <fmt/format.h>

namespace onnx_fix::verify {

void Verdict::record_outputs(const Comparison& comparison, const Criteria& criteria,
                             const Interface& interface) {
  verification.precision = format_as(criteria.precision);
  verification.outputs.clear();
  for (const Port& output : interface.outputs) {
    const ComparedValue* value = comparison.find(output.name);
    if (value == nullptr || value->differences.empty()) continue;
    const Difference overall = value->overall();
    verification.outputs.push_back({.name = output.name,
                                    .agrees = value->departing_sets.empty(),
                                    .max_error = overall.max_error(),
                                    .cosine = overall.cosine(),
                                    .snr_db = overall.snr_db()});
  }
}

void Verdict::describe_outputs(const std::vector<std::pair<std::string, std::string>>& clauses,
                               std::string_view place) {
  std::string names;
  for (std::size_t i = 0; i < clauses.size(); ++i) {
    const auto& [name, clause] = clauses[i];
    names += (names.empty() ? "" : ", ") + name;
    if (i + 1 < clauses.size() && clauses[i + 1].second == clause) continue;
    if (!clause.empty())
      verification.details.push_back(fmt::format("{}{}: {}", names, place, clause));
    names.clear();
  }
}

std::string accuracy_text(const Difference& difference) {
  const auto cosine = difference.cosine();
  const auto snr = difference.snr_db();
  return cosine && snr ? fmt::format("cosine {:.6g}, SNR {:.1f} dB", *cosine, *snr) : "";
}

std::string explain(const Difference& difference, const Criteria& criteria) {
  const auto bound = criteria.min_snr_db();
  const std::string accuracy = accuracy_text(difference);
  if (!bound || accuracy.empty() || difference.reaches_snr(*bound)) return difference.explanation();
  return fmt::format("{}: {}, where {} asks for {} dB", difference.extent(), accuracy,
                     criteria.tolerance.min_snr_db ? "--min-snr" : format_as(criteria.precision),
                     *bound);
}

}  // namespace onnx_fix::verify
