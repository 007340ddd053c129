#include "lib/verify/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lib/platform/error.h"
#include "lib/verify/data_flow.h"
#include "lib/verify/generate.h"
#include "lib/verify/input_sizes.h"
#include "lib/verify/test_data.h"

namespace onnx_fix::verify {
namespace {

/// The values that corrected nodes read, and that no correction reaches. Both models should compute
/// them alike, and comparing them covers the nodes before them too.
std::vector<std::string> values_read_by_corrections(Graph tested, Graph original,
                                                    const std::set<std::string>& corrected) {
  const std::set<std::string> random = random_values(tested.model());
  std::set<std::string> names;
  for (const std::string& name : corrected) {
    for (const Value input : tested.find(name).producer().inputs()) {
      if (!input.producer() || input.is_stored_constant() || input.is_graph_output()) continue;
      const std::string read(input.name());
      const Value before = original.find(read);
      if (!corrected.contains(read) && !random.contains(read) && before.producer() &&
          !before.is_graph_output() && input.type().kind == Type::Kind::tensor &&
          before.dtype() == input.dtype()) {
        names.insert(read);
      }
    }
  }
  return {names.begin(), names.end()};
}

class TrialRunner {
 public:
  TrialRunner(const RunnableModel& tested, const RunnableModel* original,
              const std::set<std::string>& corrected, const VerifySettings& settings)
      : tested_(tested), original_(original), settings_(settings) {
    if (original == nullptr) return;
    untouched_ = values_read_by_corrections(tested.model().main_graph(),
                                            original->model().main_graph(), corrected);
  }

  [[nodiscard]] Trial on_test_data() const {
    Interface interface = tested_.interface();
    // The data may have been made for the original, and name a value that a repair removed.
    if (original_ != nullptr) {
      const std::set<std::string>& before = original_->interface().inner_values;
      interface.inner_values.insert(before.begin(), before.end());
    }
    return run_both(read_test_data(settings_.test_data, interface));
  }

  /// Tries other values only where neither model runs, so that no retry hides a bad repair.
  [[nodiscard]] Trial on_generated_inputs() const {
    std::vector<InputShapes> shapes = choose_input_shapes(
        tested_.model(), tested_.interface(),
        original_ != nullptr ? &original_->interface() : nullptr, settings_.input_shapes);
    // The first size is run with both kinds of float, as it may be the only one.
    shapes.insert(shapes.begin(), InputShapes(shapes.front()));
    const auto generate = [&](std::size_t set, Recipe recipe) {
      // Positive too, or a logarithm or a root would leave only NaN to compare.
      recipe.is_positive |= set % 2 == 1;
      return generate_inputs(tested_.interface(), tested_.model(), shapes[set], recipe);
    };
    const std::vector<Recipe> recipes = recipes_for(tested_.interface());
    std::vector<DataSet> first;
    for (std::size_t i = 0; i < shapes.size(); ++i) first.push_back(generate(i, recipes.front()));
    Trial trial = run_both(std::move(first));
    trial.is_generated = true;
    for (const Recipe& recipe : std::span(recipes).subspan(1)) {
      std::vector<std::size_t> rejected;
      std::vector<DataSet> sets;
      for (std::size_t i = 0; i < trial.tested.runs.size(); ++i) {
        if (trial.tested.ran(i) || trial.original_ran(i)) continue;
        rejected.push_back(i);
        sets.push_back(generate(i, recipe));
      }
      if (!sets.empty()) adopt_accepted(trial, rejected, run_both(std::move(sets)));
    }
    return trial;
  }

 private:
  static void adopt_accepted(Trial& trial, const std::vector<std::size_t>& places, Trial retry) {
    for (std::size_t k = 0; k < retry.tested.runs.size(); ++k) {
      if (!retry.tested.ran(k) && !retry.original_ran(k)) continue;
      const std::size_t i = places[k];
      trial.sets[i] = std::move(retry.sets[k]);
      trial.tested.runs[i] = std::move(retry.tested.runs[k]);
      if (retry.original_ran(k) && i < trial.original->runs.size()) {
        trial.original->runs[i] = std::move(retry.original->runs[k]);
      }
    }
  }

  [[nodiscard]] Trial run_both(std::vector<DataSet> sets) const {
    Trial trial{.sets = std::move(sets)};
    if (original_ != nullptr) trial.original = original_->run(trial.sets, untouched_);
    if (trial.original && !trial.original->load_error) trial.untouched_values = untouched_;
    std::set<std::string> inner(trial.untouched_values.begin(), trial.untouched_values.end());
    for (const DataSet& set : trial.sets) {
      for (const Datum& expected : set.expected) {
        if (tested_.interface().inner_values.contains(expected.name)) inner.insert(expected.name);
      }
    }
    trial.tested = tested_.run(trial.sets, {inner.begin(), inner.end()});
    if (trial.tested.timed_out) throw Error(too_slow("the model", settings_));
    return trial;
  }

  const RunnableModel& tested_;
  const RunnableModel* original_;
  const VerifySettings& settings_;
  std::vector<std::string> untouched_;
};

}  // namespace

Trial run_trial(const RunnableModel& tested, const RunnableModel* original,
                const std::set<std::string>& corrected_values, const VerifySettings& settings) {
  const TrialRunner runner(tested, original, corrected_values, settings);
  return settings.test_data.empty() ? runner.on_generated_inputs() : runner.on_test_data();
}

std::string too_slow(std::string_view model, const VerifySettings& settings) {
  return fmt::format("{} did not finish in {} s. Raise --verify-timeout, or give smaller inputs",
                     model, settings.seconds);
}

}  // namespace onnx_fix::verify
