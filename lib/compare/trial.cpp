#include "lib/compare/trial.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "lib/data/test_data.h"
#include "lib/inputs/generate.h"
#include "lib/inputs/input_sizes.h"
#include "lib/instrument/reach.h"
#include "lib/platform/error.h"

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

/// How much a set shows: 0 if neither model runs on it, 1 if an output is then all NaN, or else 2.
int worth_of(const Trial& trial, std::size_t set) {
  const auto worth = [&](const Results& results) {
    if (!results.ran(set)) return 0;
    // In float16, NaN may be the overflow that the run is there to show.
    if (results.side->file().computes_in_float16()) return 2;
    return std::ranges::any_of(results.runs[set].values, is_all_nan) ? 1 : 2;
  };
  return std::max(worth(trial.tested), trial.original ? worth(*trial.original) : 0);
}

class TrialRunner {
 public:
  TrialRunner(const Side& tested, const Side* original, const std::set<std::string>& corrected,
              const VerifySettings& settings)
      : tested_(tested), original_(original), settings_(settings) {
    if (original == nullptr) return;
    untouched_ =
        values_read_by_corrections(tested.file().graph(), original->file().graph(), corrected);
  }

  [[nodiscard]] Trial on_test_data() const {
    Interface interface = tested_.interface();
    // The data may have been made for the original, with a value that is gone or in wider floats.
    if (original_ != nullptr) {
      const Interface& before = original_->interface();
      interface.inner_values.insert(before.inner_values.begin(), before.inner_values.end());
      for (Port& input : interface.inputs) {
        const Port* wide = find_port(before.inputs, input.name);
        if (wide != nullptr && is_half(input.element.dtype) && is_float(wide->element.dtype))
          input.element.dtype = wide->element.dtype;
      }
    }
    return run_both(read_test_data(settings_.test_data, interface));
  }

  /// Tries other inputs only where neither model gives numbers, so that no retry hides a fault.
  [[nodiscard]] Trial on_generated_inputs() const {
    std::vector<InputShapes> shapes = choose_input_shapes(
        {tested_.model(), tested_.interface()},
        original_ != nullptr
            ? std::optional<SizedModel>({original_->model(), original_->interface()})
            : std::nullopt,
        settings_.input_shapes);
    // The first size is run with both kinds of float, as it may be the only one.
    shapes.insert(shapes.begin(), InputShapes(shapes.front()));
    const std::vector<Recipe> recipes = recipes_for(tested_.interface());
    std::vector<DataSet> first;
    for (std::size_t i = 0; i < shapes.size(); ++i)
      first.push_back(generate(shapes, i, recipes[0]));
    Trial trial = run_both(std::move(first));
    trial.is_generated = true;
    for (const Recipe& recipe : std::span(recipes).subspan(1)) retry(trial, shapes, recipe);

    // An operator that is unknown to the inference of sizes may need some of them to be equal.
    const std::vector<InputShapes> unequal = shapes;
    for (InputShapes& choice : shapes)
      choice = with_equal_sizes(choice, tested_.interface(), settings_.input_shapes);
    for (std::size_t i = 0; shapes != unequal && i < recipes.size(); ++i)
      retry(trial, shapes, recipes[i]);
    return trial;
  }

 private:
  [[nodiscard]] DataSet generate(const std::vector<InputShapes>& shapes, std::size_t set,
                                 Recipe recipe) const {
    // Positive too, or a logarithm or a root would leave only NaN to compare.
    recipe.is_positive |= set % 2 == 1;
    // Optimizers and quantisers replace the operators that show what an input is for.
    return generate_inputs(tested_.interface(), tested_.model(),
                           original_ != nullptr ? &original_->model() : nullptr, shapes[set],
                           recipe);
  }

  void retry(Trial& trial, const std::vector<InputShapes>& shapes, const Recipe& recipe) const {
    std::vector<std::size_t> places;
    std::vector<DataSet> sets;
    for (std::size_t i = 0; i < trial.tested.runs.size(); ++i) {
      if (worth_of(trial, i) == 2) continue;
      places.push_back(i);
      sets.push_back(generate(shapes, i, recipe));
    }
    if (sets.empty()) return;
    Trial again = run_both(std::move(sets));
    for (std::size_t k = 0; k < again.tested.runs.size(); ++k) {
      const std::size_t i = places[k];
      if (worth_of(again, k) <= worth_of(trial, i)) continue;
      trial.sets[i] = std::move(again.sets[k]);
      trial.tested.runs[i] = std::move(again.tested.runs[k]);
      if (trial.original && i < trial.original->runs.size() && k < again.original->runs.size())
        trial.original->runs[i] = std::move(again.original->runs[k]);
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
    if (trial.tested.timed_out) throw Error(tested_.runner().too_slow("the model"));
    return trial;
  }

  const Side& tested_;
  const Side* original_;
  const VerifySettings& settings_;
  std::vector<std::string> untouched_;
};

}  // namespace

std::string Trial::describe(const std::vector<std::size_t>& chosen) const {
  std::vector<std::string_view> labels;
  for (const std::size_t set : chosen) {
    if (std::ranges::count(labels, sets[set].label) == 0) labels.emplace_back(sets[set].label);
  }
  if (is_generated) return fmt::format("generated inputs ({})", fmt::join(labels, "; "));
  if (labels.size() == 1) return std::string(labels.front());
  return fmt::format("{} and {} more", labels.front(), labels.size() - 1);
}

Trial run_trial(const Side& tested, const Side* original,
                const std::set<std::string>& corrected_values, const VerifySettings& settings) {
  const TrialRunner runner(tested, original, corrected_values, settings);
  return settings.test_data.empty() ? runner.on_generated_inputs() : runner.on_test_data();
}

}  // namespace onnx_fix::verify
