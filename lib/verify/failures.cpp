#include "lib/verify/failures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "lib/platform/error.h"
#include "lib/verify/data_flow.h"
#include "lib/verify/findings.h"

namespace onnx_fix::verify {
namespace {

Finding failure_finding(const report::RuleInfo& kind, const Failure& failure,
                        std::string_view statement, std::string hint = {}) {
  if (failure.is_optimizers) hint = "it runs once ONNX Runtime's graph optimizations are off";
  return finding_at(kind, failure.node, fmt::format("{}: {}", statement, failure.cause),
                    std::move(hint));
}

/// The sets that fail at each node, in order of first failure.
std::vector<std::vector<std::size_t>> group_by_node(const Execution& execution,
                                                    const std::vector<std::size_t>& failed) {
  std::vector<std::vector<std::size_t>> groups;
  for (const std::size_t set : failed) {
    const auto same = std::ranges::find_if(groups, [&](const auto& group) {
      return execution.runs[group.front()].error->node == execution.runs[set].error->node;
    });
    (same == groups.end() ? groups.emplace_back() : *same).push_back(set);
  }
  return groups;
}

/// Generated inputs that the original rejects too. The inputs may be at fault, and not the model.
Finding judge_rejected_inputs(const RunnableModel& tested, const Trial& trial,
                              const std::vector<std::size_t>& ran,
                              const std::vector<std::size_t>& failed) {
  const std::size_t first = failed.front();
  const Failure failure = tested.trace(*trial.tested.runs[first].error, trial.sets[first]);
  if (!ran.empty()) {
    return failure_finding(run_sizes_limited, failure,
                           fmt::format("the model runs on {}, but not on {}",
                                       describe_sets(trial, ran), describe_sets(trial, failed)),
                           "if it is meant to take these sizes, the export froze one");
  }
  const std::string statement = "the model does not run on " + describe_sets(trial, failed);
  constexpr auto advice = "give it valid inputs with --test-data or --input-shape";
  if (const Value input = integer_input_steering(failure.node)) {
    throw Error(fmt::format(R"({}: {} "{}" needs other values in "{}" ({}); {})", statement,
                            failure.node.op(), display_name(failure.node), input.name(),
                            failure.cause, advice));
  }
  return failure_finding(run_failed, failure, statement,
                         fmt::format("if it is not meant for such inputs, {}", advice));
}

/// Whether an element is NaN or infinite in `rounded`, and finite in `unrounded`.
bool has_overflowed(const Datum& rounded, const Datum& unrounded) {
  for (std::size_t k = 0; k < std::min(rounded.arrays.size(), unrounded.arrays.size()); ++k) {
    const Array& a = rounded.arrays[k];
    const Array& b = unrounded.arrays[k];
    if (!a.is_numeric() || a.dims != b.dims) continue;
    for (std::size_t i = a.size(); i-- > 0;) {
      if (!std::isfinite(a.real(i)) && std::isfinite(b.real(i))) return true;
    }
  }
  return false;
}

}  // namespace

std::string describe_sets(const Trial& trial, const std::vector<std::size_t>& sets) {
  std::vector<std::string_view> labels;
  for (const std::size_t set : sets) {
    const std::string& label = trial.sets[set].label;
    if (std::ranges::count(labels, label) == 0) labels.emplace_back(label);
  }
  if (trial.is_generated) return fmt::format("generated inputs ({})", fmt::join(labels, "; "));
  if (labels.size() == 1) return std::string(labels.front());
  return fmt::format("{} and {} more", labels.front(), labels.size() - 1);
}

std::vector<Finding> find_failures(const RunnableModel& tested, const Trial& trial) {
  const auto subject = [&](bool original_ran) {
    return original_ran     ? "the original runs, and the repaired model"
           : trial.original ? "the repaired model"
                            : "the model";
  };
  if (const auto& error = trial.tested.load_error) {
    return {failure_finding(run_failed, tested.trace(*error, trial.sets.front()),
                            fmt::format("{} does not load", subject(trial.original_ran(0))))};
  }
  std::vector<std::size_t> ran;
  std::vector<std::size_t> required;
  std::vector<std::size_t> rejected;
  for (std::size_t i = 0; i < trial.sets.size(); ++i) {
    const bool must_run = !trial.is_generated || trial.original_ran(i);
    (trial.tested.ran(i) ? ran : must_run ? required : rejected).push_back(i);
  }
  std::vector<Finding> findings;
  for (const std::vector<std::size_t>& sets : group_by_node(trial.tested, required)) {
    const std::size_t first = sets.front();
    findings.push_back(failure_finding(
        run_failed, tested.trace(*trial.tested.runs[first].error, trial.sets[first]),
        fmt::format("{} does not run on {}", subject(trial.original_ran(first)),
                    describe_sets(trial, sets))));
  }
  if (findings.empty() && !rejected.empty()) {
    findings.push_back(judge_rejected_inputs(tested, trial, ran, rejected));
  }
  return findings;
}

std::vector<Finding> find_overflow(const RunnableModel& tested, const Trial& trial) {
  if (!tested.computes_in_float16() || trial.tested.load_error) return {};
  const Execution unrounded = tested.run_as_deployed(trial.sets);
  for (std::size_t i = 0; i < trial.sets.size(); ++i) {
    if (!trial.tested.ran(i) || !unrounded.ran(i)) continue;
    for (const Datum& output : unrounded.runs[i].values) {
      // An expected value judges the output already.
      if (find_datum(trial.sets[i].expected, output.name) != nullptr) continue;
      if (!has_overflowed(*trial.tested.value(i, output.name), output)) continue;
      return {finding_at(
          run_overflows, tested.model().main_graph().find(output.name).producer(),
          fmt::format("on {}, \"{}\" holds NaN or infinity once each float16 value is rounded, as "
                      "on a GPU; ONNX Runtime on the CPU hides this",
                      describe_sets(trial, {i}), output.name),
          "compute the values that leave float16's range in float32")};
    }
  }
  return {};
}

}  // namespace onnx_fix::verify
