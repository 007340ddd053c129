#include "lib/verify/verify.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "lib/graph/model.h"
#include "lib/platform/error.h"
#include "lib/verify/data_flow.h"
#include "lib/verify/execute.h"
#include "lib/verify/test_data.h"

namespace onnx_fix::verify {
namespace {

using report::Verification;
using End = Execution::End;

/// Both models on the same inputs.
struct Trial {
  std::vector<DataSet> sets;
  Execution repaired;
  /// Not run if the repair changed nothing.
  std::optional<Execution> original;

  [[nodiscard]] bool original_ran() const { return original && original->ran(); }
};

/// NaN equals NaN, so such an output agrees with any other that is as broken.
bool is_all_nan(const std::string& name, const Execution& execution) {
  std::size_t count = 0;
  for (const std::vector<Datum>& outputs : execution.outputs) {
    for (const Array& array : find_datum(outputs, name)->arrays) {
      if (!array.is_numeric()) return false;
      for (std::size_t i = 0; i < array.size(); ++i) {
        if (!std::isnan(array.real(i))) return false;
      }
      count += array.size();
    }
  }
  return count > 0;
}

class Verifier {
 public:
  Verifier(onnx::ModelProto& repaired, const Repair& repair, const VerifySettings& settings)
      : repair_(repair),
        settings_(settings),
        interface_(interface_of(repaired)),
        model_(repaired) {}

  /// Throws Error if there is no verdict to be had.
  Verification verify() && {
    const Trial trial = settings_.test_data.empty()
                            ? try_generated_inputs()
                            : run_both(read_test_data(settings_.test_data, interface_));
    if (trial.repaired.ran()) {
      judge_outputs(trial);
    } else {
      judge_failure_to_run(trial);
    }
    if (!failures_.empty()) return {.status = Verification::Status::failed, .details = failures_};
    return {.status = Verification::Status::passed, .details = details_};
  }

 private:
  [[nodiscard]] Trial run_both(std::vector<DataSet> sets) const {
    const auto run = [&](const std::string& path) {
      return execute(settings_.runtime, path, sets, interface_.outputs, settings_.seconds);
    };
    Trial trial{.repaired = run(repair_.repaired_path)};
    if (trial.repaired.end == End::timed_out) throw Error(too_slow("the model"));
    if (repair_.changed) trial.original = run(repair_.original_path);
    trial.sets = std::move(sets);
    return trial;
  }

  /// Moves on only from inputs that neither model accepts, so that no retry hides a bad repair.
  [[nodiscard]] Trial try_generated_inputs() const {
    const auto attempt = [&](const Recipe& recipe) {
      return run_both(
          generate_inputs(interface_, model_.main_graph(), settings_.input_shapes, recipe));
    };
    const auto is_rejected = [](const Trial& trial) {
      return trial.repaired.end == End::not_run && !trial.original_ran();
    };
    const std::vector<Recipe> recipes = recipes_for(interface_);
    Trial first = attempt(recipes.front());
    if (!is_rejected(first)) return first;
    for (const Recipe& recipe : std::span(recipes).subspan(1)) {
      if (Trial trial = attempt(recipe); !is_rejected(trial)) return trial;
    }
    throw Error(
        fmt::format("the model {}. Give it inputs that it takes, with --test-data or "
                    "--input-shape",
                    failure_text(first.repaired, first)));
  }

  [[nodiscard]] std::string too_slow(std::string_view model) const {
    return fmt::format("{} did not finish in {} s. Raise --verify-timeout, or give smaller inputs",
                       model, settings_.seconds);
  }

  static std::string failure_text(const Execution& execution, const Trial& trial) {
    if (execution.end == End::timed_out) return "did not finish in time";
    if (execution.end == End::not_loaded) return fmt::format("does not load ({})", execution.cause);
    return fmt::format("does not run on {} ({})", trial.sets.at(execution.outputs.size()).label,
                       execution.cause);
  }

  void judge_failure_to_run(const Trial& trial) {
    const std::string failure = failure_text(trial.repaired, trial);
    if (trial.original_ran()) {
      failures_.push_back("the original runs, and the repaired model " + failure);
    } else {
      failures_.push_back((repair_.changed ? "the repaired model " : "the model ") + failure);
    }
  }

  void judge_outputs(const Trial& trial) {
    const std::string inputs =
        settings_.test_data.empty() ? trial.sets.front().label : settings_.test_data;
    if (!trial.original) {
      details_.push_back("the model is unchanged, and runs on " + inputs);
    } else if (trial.original->ran()) {
      details_.push_back("both models run on " + inputs);
    } else {
      details_.push_back(fmt::format("the repaired model runs on {}", inputs));
      details_.push_back("the original " + failure_text(*trial.original, trial));
    }
    random_ = random_outputs(model_);
    // Outputs with the same verdict share a line.
    std::vector<std::pair<std::string, std::string>> lines;
    for (const Port& output : interface_.outputs) {
      std::string verdict = judge_output(output.name, trial);
      if (verdict.empty()) continue;
      if (is_all_nan(output.name, trial.repaired))
        verdict += "; but it is all NaN, which shows little";
      if (!lines.empty() && lines.back().second == verdict) {
        lines.back().first += ", " + output.name;
      } else {
        lines.emplace_back(output.name, verdict);
      }
    }
    for (const auto& [names, verdict] : lines) details_.push_back(names + ": " + verdict);
  }

  /// What can be said in its favour; a failure is recorded instead.
  std::string judge_output(const std::string& name, const Trial& trial) {
    std::vector<std::string> said;
    Difference overall(settings_.tolerance);    // of the original from the repaired model
    Difference undecided(settings_.tolerance);  // the same, on the sets that expect nothing
    std::size_t decided = 0;
    for (std::size_t i = 0; i < trial.sets.size(); ++i) {
      const Datum& got = *find_datum(trial.repaired.outputs[i], name);
      const Datum* expected = find_datum(trial.sets[i].expected, name);
      if (expected != nullptr) {
        ++decided;
        if (!meets_expectation(got, *expected, trial.sets[i])) return "";
      }
      if (!trial.original || !trial.original->ran()) continue;
      const Datum& before = *find_datum(trial.original->outputs[i], name);
      overall.add(before, got);
      if (expected == nullptr) undecided.add(before, got);
    }
    if (decided > 0) said.emplace_back("matches the expected output");
    if (trial.original && trial.original->end == End::timed_out && decided < trial.sets.size()) {
      throw Error(too_slow("the original"));
    }
    if (!trial.original_ran()) {
      return said.empty() && trial.original ? "not compared, with no expected output to go by"
                                            : fmt::to_string(fmt::join(said, ""));
    }
    const bool is_corrected = std::ranges::count(repair_.corrected_outputs, name) > 0;
    if (overall.is_within_tolerance()) {
      said.emplace_back(is_corrected ? "agrees with the original on these inputs"
                                     : "agrees with the original");
    } else if (random_.contains(name)) {
      said.emplace_back("not compared with the original, since it depends on random numbers");
    } else if (is_corrected || undecided.is_within_tolerance()) {
      said.push_back("the original " + overall.extent());
    } else {
      failures_.push_back(fmt::format("no repair should have changed \"{}\", but the original {}",
                                      name, undecided.explanation()));
    }
    return fmt::to_string(fmt::join(said, "; "));
  }

  bool meets_expectation(const Datum& got, const Datum& expected, const DataSet& set) {
    Difference difference(settings_.tolerance);
    difference.add(got, expected);
    if (difference.is_within_tolerance()) return true;
    failures_.push_back(fmt::format("\"{}\" is not what {} expects. It {}", got.name, set.label,
                                    difference.explanation()));
    return false;
  }

  const Repair& repair_;
  const VerifySettings& settings_;
  Interface interface_;
  Model model_;
  std::set<std::string> random_;
  std::vector<std::string> details_;
  std::vector<std::string> failures_;
};

}  // namespace

Verification verify_repair(onnx::ModelProto& repaired, const Repair& repair,
                           const VerifySettings& settings) {
  Verification verification;
  try {
    verification = Verifier(repaired, repair, settings).verify();
  } catch (const Error& error) {
    verification = {.status = Verification::Status::not_run, .details = {error.what()}};
  }
  verification.runtime = "ONNX Runtime " + settings.runtime.version;
  return verification;
}

}  // namespace onnx_fix::verify
