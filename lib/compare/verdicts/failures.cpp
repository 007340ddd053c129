#include "lib/compare/verdicts/failures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "lib/compare/value_stream.h"
#include "lib/compare/verdicts/agreement.h"
#include "lib/compare/verdicts/findings.h"
#include "lib/inputs/roles.h"
#include "lib/platform/error.h"

namespace onnx_fix::verify {
namespace {

Failure trace_set(const Trial& trial, std::size_t set) {
  return trial.tested.side->trace(*trial.tested.error(set), trial.sets[set]);
}

Finding failure_finding(const report::RuleInfo& kind, const Trial& trial, std::size_t set,
                        const Failure& failure, std::string_view statement, std::string hint = {}) {
  if (failure.is_optimizers) hint = "it runs once ONNX Runtime's graph optimizations are off";
  return finding_at(kind, failure.node, fmt::format("{}: {}", statement, failure.cause),
                    std::move(hint), failure_of(trial.tested, failure.cause, trial.sets[set]));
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
Finding judge_rejected_inputs(const Trial& trial, const std::vector<std::size_t>& ran,
                              const std::vector<std::size_t>& failed) {
  const std::size_t first = failed.front();
  const Failure failure = trace_set(trial, first);
  if (!ran.empty()) {
    return failure_finding(run_sizes_limited, trial, first, failure,
                           fmt::format("the model runs on {}, but not on {}", trial.describe(ran),
                                       trial.describe(failed)),
                           "if it is meant to take these sizes, the export froze one");
  }
  const std::string statement = "the model does not run on " + trial.describe(failed);
  constexpr auto advice = "give it valid inputs with --test-data or --input-shape";
  if (const Value input = integer_input_steering(failure.node)) {
    throw Error(fmt::format(R"({}: {} "{}" needs other values in "{}" ({}); {})", statement,
                            failure.node.op(), display_name(failure.node), input.name(),
                            failure.cause, advice));
  }
  return failure_finding(run_failed, trial, first, failure, statement,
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

/// Not as deployed, since how much ONNX Runtime then rounds depends on the processor.
Results run_in_float32(const Side& side, std::span<const DataSet> sets) {
  std::vector<DataSet> widened;
  for (const DataSet& set : sets) {
    widened.push_back({.inputs = fitted_inputs(set.inputs, side.interface())});
    widen_float16(widened.back().inputs);
  }
  const Graph graph = side.file().graph();
  return side.run({.nodes = graph.nodes(),
                   .inputs = widened.front().inputs,
                   .outputs = graph.outputs(),
                   .float16 = Float16::widened},
                  widened);
}

/// The first step, among those that lead to the outputs, whose value is all NaN.
Node first_all_nan(const Side& side, const DataSet& set) {
  ValueStream stream(side.file().view(), side.runner(), fitted_inputs(set.inputs, side.interface()),
                     Float16::rounded);
  try {
    while (!stream.upcoming().empty()) {
      for (const Datum& value : stream.next()) {
        if (is_all_nan(value)) return side.file().graph().find(value.name).producer();
      }
    }
  } catch (const Error&) {
    return {};  // The finding holds without its node.
  }
  return {};
}

}  // namespace

std::vector<Finding> find_failures(const Trial& trial, std::string_view original,
                                   std::string_view tested) {
  const auto subject = [&](std::size_t set) {
    if (trial.original_ran(set)) return fmt::format("{} runs, and {}", original, tested);
    return std::string(trial.original ? tested : "the model");
  };
  if (trial.tested.load_error) {
    return {failure_finding(run_failed, trial, 0, trace_set(trial, 0),
                            fmt::format("{} does not load", subject(0)))};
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
        run_failed, trial, first, trace_set(trial, first),
        fmt::format("{} does not run on {}", subject(first), trial.describe(sets))));
  }
  if (findings.empty() && !rejected.empty()) {
    findings.push_back(judge_rejected_inputs(trial, ran, rejected));
  }
  return findings;
}

std::vector<Finding> find_overflow(const Trial& trial) {
  const Side& tested = *trial.tested.side;
  if (!tested.file().computes_in_float16() || !trial.tested.ran_any()) return {};
  const Results unrounded = run_in_float32(tested, trial.sets);
  for (std::size_t i = 0; i < trial.sets.size(); ++i) {
    if (!trial.tested.ran(i) || !unrounded.ran(i)) continue;
    for (const Datum& output : unrounded.runs[i].values) {
      // An expected value judges the output already.
      if (find_datum(trial.sets[i].expected, output.name) != nullptr) continue;
      const Datum* rounded = trial.tested.value(i, output.name);
      if (rounded == nullptr || !has_overflowed(*rounded, output)) continue;
      return {finding_at(
          run_overflows, tested.model().main_graph().find(output.name).producer(),
          fmt::format("on {}, \"{}\" holds NaN or infinity once each float16 value is rounded, as "
                      "on a GPU; in float32 it does not",
                      trial.describe({i}), output.name),
          "compute the values that leave float16's range in float32")};
    }
  }
  return {};
}

std::vector<Finding> find_all_nan(const Trial& trial) {
  const Side& tested = *trial.tested.side;
  const auto is_nan = [&](const Port& output) { return is_always_nan(output.name, trial.tested); };
  const auto& outputs = tested.interface().outputs;
  if (outputs.empty() || !std::ranges::all_of(outputs, is_nan)) return {};
  std::vector<std::size_t> ran;
  for (std::size_t i = 0; i < trial.sets.size(); ++i) {
    if (trial.tested.ran(i)) ran.push_back(i);
  }
  return {finding_at(run_all_nan, first_all_nan(tested, trial.sets[ran.front()]),
                     fmt::format("every output is all NaN on {}, so the run verifies nothing",
                                 trial.describe(ran)),
                     "give --test-data with inputs for which the model computes numbers")};
}

}  // namespace onnx_fix::verify
