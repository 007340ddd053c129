#pragma once

#include <array>
#include <string>

#include "lib/compare/comparison.h"
#include "lib/report/report.h"

// The findings that come from running a model. No rule makes them.

namespace onnx_fix::verify {

inline constexpr report::RuleInfo run_failed{.name = "run-failed",
                                             .summary = "The model does not load or run"};
inline constexpr report::RuleInfo run_sizes_limited{
    .name = "run-sizes-limited",
    .summary = "The model runs at only some of the sizes that it declares",
    .severity = Severity::warning};
inline constexpr report::RuleInfo run_overflows{
    .name = "run-overflows",
    .summary = "Rounding to float16 turns an output into NaN or infinity",
    .severity = Severity::warning};
inline constexpr report::RuleInfo run_all_nan{
    .name = "run-all-nan", .summary = "Every output is all NaN, so the run verifies nothing"};
inline constexpr report::RuleInfo result_differs{
    .name = "result-differs",
    .summary = "A value is not what the test data, another file or ONNX Runtime gives"};
inline constexpr report::RuleInfo batch_rows_differ{
    .name = "batch-rows-differ",
    .summary = "A batch gives other rows than its items do one by one"};
// The Python package makes these, and `onnx-fix rule` explains them.
inline constexpr report::RuleInfo module_differs{
    .name = "module-differs", .summary = "The file differs from the PyTorch module"};
inline constexpr report::RuleInfo module_not_compared{
    .name = "module-not-compared",
    .summary = "The file could not be compared with the PyTorch module"};
inline constexpr report::RuleInfo capture_frozen{
    .name = "capture-frozen", .summary = "The export froze a condition that no input could turn"};
inline constexpr report::RuleInfo capture_kept{
    .name = "capture-kept",
    .summary = "The plain export loses a branch, a loop, a number or a call"};
inline constexpr report::RuleInfo capture_assumed{
    .name = "capture-assumed",
    .summary = "The export dropped a check, or holds a part that no input reached",
    .severity = Severity::note};
inline constexpr report::RuleInfo dynamic_axes_unused{
    .name = "dynamic-axes-unused", .summary = "A key of dynamic_axes names no input or output"};
inline constexpr report::RuleInfo model_not_repaired{
    .name = "model-not-repaired",
    .summary = "The exported file could not be processed, so no rule was applied",
    .severity = Severity::warning};

inline constexpr std::array finding_kinds{
    run_failed,        run_sizes_limited,   run_overflows,       run_all_nan,    result_differs,
    batch_rows_differ, module_differs,      module_not_compared, capture_frozen, capture_kept,
    capture_assumed,   dynamic_axes_unused, model_not_repaired};

/// The node may be null.
Finding finding_at(const report::RuleInfo& kind, Node node, std::string message,
                   std::string hint = {}, std::optional<Departure> departure = {});

Departure departure_of(const std::string& value, const Difference& difference, const Side& tested,
                       const DataSet& set, std::string reference);
Departure failure_of(const Results& tested, std::string cause, const DataSet& set);
std::vector<std::string> departing_outputs(const Comparison& comparison, std::size_t set,
                                           const Interface& interface);
/// A sentence that names the outputs which depart after the value. Empty if there are none.
std::string before_outputs(const Departure& departure);

}  // namespace onnx_fix::verify
