#include "lib/compare/verdicts/two_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "lib/compare/locate/effects.h"
#include "lib/compare/locate/layers.h"
#include "lib/compare/locate/part.h"
#include "lib/compare/verdicts/agreement.h"
#include "lib/compare/verdicts/failures.h"
#include "lib/compare/verdicts/findings.h"
#include "lib/platform/error.h"
#include "lib/report/loss.h"

namespace onnx_fix::verify {
namespace {

/// What a well quantised model reaches: a cosine of 0.995.
constexpr double good_quantised_db = 20;

Criteria criteria_for_files(const Model& reference, const Model& tested, Tolerance tolerance) {
  // Where both quantise, that may be just what they are meant to compute.
  const auto quantises = [](const Model& model) {
    return precision_of(model, Quantised::anything) >= Precision::int8;
  };
  const Quantised counts =
      quantises(reference) && quantises(tested) ? Quantised::weights : Quantised::anything;
  const Precision precision =
      std::max(precision_of(reference, counts), precision_of(tested, counts));
  return {.tolerance = tolerance,
          .precision = precision,
          .converts_floats = precision != Precision::full};
}

/// The nodes that a converter must leave alone for the value to keep its digits. A quantiser rounds
/// a value for the sake of its readers too.
std::vector<std::string> nodes_behind(const Layer& layer) {
  const Value theirs = layer.counterpart.value;
  std::vector<std::string> names;
  if (theirs.producer()) names.emplace_back(display_name(theirs.producer()));
  if (layer.value.producer().op() != "DequantizeLinear") return names;
  for (const Use use : theirs.uses()) {
    const std::string name(display_name(use.node));
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

report::Layer reported_layer(const Layer& layer) {
  const Node node = layer.counterpart.value.producer();
  const Finding place = finding_at(result_differs, node, {});
  return {.op = node ? place.op : "Input",
          .node = node ? place.node : std::string(layer.counterpart.value.name()),
          .value = std::string(layer.value.name()),
          .module_path = place.module_path,
          .source = place.source,
          .nodes = nodes_behind(layer),
          .snr_db = layer.counterpart.snr_db,
          .own_snr_db = own_snr_db(layer),
          .output_snr_db = layer.output_snr_db,
          .is_broken = layer.is_broken};
}

class FileJudge {
 public:
  FileJudge(const Trial& trial, const VerifySettings& settings)
      : trial_(trial),
        settings_(settings),
        reference_(*trial.original->side),
        tested_(*trial.tested.side),
        name_(reference_.file().path()),
        criteria_(criteria_for_files(reference_.model(), tested_.model(), settings.tolerance)),
        comparison_(compare(*trial.original, trial.tested, trial.sets, criteria_)) {}

  Verdict judge() && {
    require_reference_ran();
    verdict_.verification.runtime = settings_.onnxruntime.title;
    verdict_.findings = find_failures(trial_, name_, "this model");
    std::vector<std::size_t> shared;
    for (std::size_t i = 0; i < trial_.sets.size(); ++i) {
      if (trial_.tested.ran(i) && trial_.original_ran(i)) shared.push_back(i);
    }
    if (!shared.empty()) {
      details().push_back(fmt::format("compared with {} on {}", name_, trial_.describe(shared)));
      if (tested_.file().computes_in_float16() || reference_.file().computes_in_float16())
        details().emplace_back("each float16 value was rounded, as on a GPU");
      for (Finding& finding : find_all_nan(trial_)) verdict_.findings.push_back(std::move(finding));
      look_inside(shared);
      describe_outputs();
    }
    verdict_.record_outputs(comparison_, criteria_, tested_.interface());
    record_runs();
    const auto is_error = [](const Finding& finding) {
      return finding.severity == Severity::error;
    };
    using Status = report::Verification::Status;
    verdict_.verification.status =
        std::ranges::any_of(verdict_.findings, is_error) ? Status::failed : Status::passed;
    if (verdict_.verification.status == Status::passed && verdict_.verification.outputs.empty())
      throw Error("no output could be compared, since all depend on random numbers");
    return std::move(verdict_);
  }

 private:
  std::vector<std::string>& details() { return verdict_.verification.details; }

  void require_reference_ran() const {
    const Results& results = *trial_.original;
    if (results.timed_out) throw Error(reference_.runner().too_slow(name_));
    if (results.load_error)
      throw Error(fmt::format("{} does not load ({})", name_, results.load_error->text));
    if (results.ran_any()) return;
    throw Error(
        fmt::format("{} does not run on {} ({}); give inputs that both take with --test-data",
                    name_, trial_.describe({0}), results.error(0)->text));
  }

  void record_runs() {
    using Outcome = report::Verification::Run::Outcome;
    std::vector<std::size_t> alone;
    for (std::size_t i = 0; i < trial_.sets.size(); ++i) {
      if (trial_.tested.ran(i) && !trial_.original_ran(i)) alone.push_back(i);
      verdict_.verification.runs.push_back({.inputs = trial_.sets[i].label,
                                            .outcome = !trial_.tested.ran(i)     ? Outcome::fails
                                                       : !trial_.original_ran(i) ? Outcome::runs
                                                       : comparison_.departing(i).empty()
                                                           ? Outcome::matches
                                                           : Outcome::differs});
    }
    if (!alone.empty())
      details().push_back(fmt::format("{} does not run on {}", name_, trial_.describe(alone)));
  }

  void describe_outputs() {
    std::vector<std::pair<std::string, std::string>> said;
    for (const Port& output : reference_.interface().outputs) {
      const ComparedValue* value = comparison_.find(output.name);
      if (value != nullptr) {
        said.emplace_back(output.name, clause_on(*value));
        continue;
      }
      verdict_.findings.push_back(
          finding_at(result_differs, {},
                     fmt::format(R"({} has the output "{}", and this model has only {})", name_,
                                 output.name, port_names(tested_.interface().outputs))));
    }
    verdict_.describe_outputs(said);
  }

  [[nodiscard]] std::string clause_on(const ComparedValue& value) const {
    if (value.is_random) return "not compared, since it depends on random numbers";
    const bool agrees = value.departing_sets.empty();
    if (agrees && is_always_nan(value.name, trial_.tested))
      return "not verified, since it is all NaN";
    const Difference overall = value.overall();
    const std::string accuracy = accuracy_text(overall);
    const auto bound = criteria_.min_snr_db();
    if (accuracy.empty()) return agrees ? "agrees" : overall.extent();
    if (!bound) return fmt::format("{} ({})", agrees ? "agrees" : overall.extent(), accuracy);
    return fmt::format(
        "{}, which is {} {}", accuracy, agrees ? "within" : "beyond",
        criteria_.tolerance.min_snr_db
            ? fmt::format("--min-snr {}", *bound)
            : fmt::format("the rounding that is expected of {}", criteria_.precision));
  }

  /// The first set on which an output departs, or else the one that loses most.
  [[nodiscard]] std::size_t worst_set(const std::vector<std::size_t>& shared) const {
    return std::ranges::min(shared, {}, [&](std::size_t set) {
      double least = HUGE_VAL;
      for (const ComparedValue& value : comparison_.values) {
        if (value.departing_sets.contains(set)) return -HUGE_VAL;
        if (const auto found = value.differences.find(set); found != value.differences.end())
          least = std::min(least, found->second.snr_db().value_or(HUGE_VAL));
      }
      return least;
    });
  }

  void look_inside(const std::vector<std::size_t>& shared) {
    const std::size_t set = worst_set(shared);
    if (comparison_.departing(set).empty() && !criteria_.min_snr_db() && !settings_.lists_layers)
      return;
    std::vector<Layer> layers;
    try {
      layers = measure_layers(reference_, tested_, trial_.sets[set], criteria_, settings_);
      if (criteria_.precision >= Precision::int8)
        measure_effects(reference_, trial_.sets[set], layers, settings_);
    } catch (const Error& error) {
      details().push_back(fmt::format("the inner values could not be compared ({})", error.what()));
    }
    // Integers are sizes and indices, which lose no accuracy unless they are wrong.
    for (const Layer& layer : layers) {
      if (is_float(layer.counterpart.dtype) || layer.is_broken)
        verdict_.verification.layers.push_back(reported_layer(layer));
    }
    if (comparison_.departing(set).empty()) refuse_broken_layers(set, layers);
    if (!comparison_.departing(set).empty()) report_departure(set, layers);
  }

  /// The bound for a quantised output is low, since rounding adds up. It is no room for a layer
  /// that is broken, and by itself leaves less of the output than a sound file would have.
  void refuse_broken_layers(std::size_t set, const std::vector<Layer>& layers) {
    const auto is_costly = [](const Layer& layer) {
      return layer.is_broken && layer.output_snr_db.value_or(HUGE_VAL) < good_quantised_db;
    };
    if (criteria_.tolerance.min_snr_db || std::ranges::none_of(layers, is_costly)) return;
    for (ComparedValue& value : comparison_.values) {
      const auto found = value.differences.find(set);
      if (found != value.differences.end() && !found->second.reaches_snr(good_quantised_db))
        value.departing_sets.insert(set);
    }
  }

  void report_departure(std::size_t set, const std::vector<Layer>& layers) {
    const DataSet& data = trial_.sets[set];
    const Graph graph = tested_.file().graph();
    const ComparedValue& output = *comparison_.departing(set).front();
    const Difference& at_output = output.differences.at(set);
    const std::vector<std::string> names = departing_outputs(comparison_, set, tested_.interface());
    Values outputs;
    for (const std::string& name : names) outputs.push_back(graph.find(name));
    const Flow flow(graph, data.inputs);
    const Layer* layer = first_to_depart(layers, flow, outputs);
    const bool is_located = layer != nullptr && layer->is_broken;

    const Value value = is_located ? layer->value : graph.find(output.name);
    const Difference& difference = is_located ? layer->own : at_output;
    Departure departure = departure_of(std::string(value.name()), difference, tested_, data, name_);
    departure.outputs = names;
    if (is_located) departure.reference_value = layer->counterpart.value.name();
    std::string message = fmt::format(
        "on {}, \"{}\" is not what {} gives{}. It {}", trial_.describe({set}), value.name(), name_,
        departure.reference_value == departure.value
            ? ""
            : fmt::format(" for \"{}\"", departure.reference_value),
        is_located && criteria_.precision != Precision::full ? broken_layer_text(*layer)
                                                             : explain(difference, criteria_));
    message += before_outputs(departure);
    if (layer != nullptr && !is_located) {
      message += ". No layer is broken, but their rounding adds up";
    }
    const Nodes nodes = is_located ? nodes_of(*layer, layers, flow) : Nodes{};
    const auto computing = std::ranges::count_if(nodes, std::not_fn(is_conversion));
    if (computing > 1) {
      message += fmt::format(". The fault lies in one of {} nodes, from {} \"{}\" to this one",
                             computing, nodes.front().op(), display_name(nodes.front()));
    }
    const Node node =
        unconverted(value).producer() ? unconverted(value).producer() : value.producer();
    Finding finding = finding_at(result_differs, node, message, advice(), std::move(departure));
    // Optimizers and quantisers drop the metadata.
    if (is_located && !finding.source)
      locate_in_python(finding, layer->counterpart.value.producer());
    verdict_.findings.push_back(std::move(finding));
    if (settings_.makes_reproducer)
      make_reproducer(data, flow, value, is_located ? layer : nullptr, layers);
  }

  [[nodiscard]] std::string broken_layer_text(const Layer& layer) const {
    const auto snr = layer.own.snr_db();
    if (!snr || layer.own.has_other_form()) return layer.own.extent();
    return fmt::format(
        "has an SNR of {:.1f} dB on exact inputs, where rounding to {} leaves at least {} dB",
        *snr + 0.0, criteria_.precision, bounds_of(criteria_.precision).layer);
  }

  /// Names the broken layers, and then the costliest until the rest would leave a good result.
  [[nodiscard]] std::string advice() const {
    if (criteria_.precision == Precision::full) return {};
    const auto noise_of = [](const report::Layer* layer) {
      return std::pow(10, -layer->output_snr_db.value_or(HUGE_VAL) / 10);
    };
    const auto worst = report::worst_layers(verdict_.verification.layers);
    double noise = 0;
    for (const report::Layer* layer : worst) noise += noise_of(layer);
    constexpr double wanted_db = 13;
    const double allowed = std::pow(10, -criteria_.tolerance.min_snr_db.value_or(wanted_db) / 10);
    std::vector<std::string> names;
    for (const report::Layer* layer : worst) {
      if (!layer->is_broken && noise <= allowed && !names.empty()) break;
      noise -= noise_of(layer);
      for (const std::string& name : layer->nodes) {
        if (std::ranges::count(names, name) == 0) names.push_back(name);
      }
    }
    if (names.empty()) return {};
    // A quantiser clips whatever lies beyond the inputs that it was calibrated on.
    const bool needs_data = trial_.is_generated && criteria_.precision >= Precision::int8;
    return fmt::format("{}accept the loss with --min-snr, or convert {} again and leave out: {}",
                       needs_data ? "confirm it on real inputs with --test-data; then " : "", name_,
                       fmt::join(names, ", "));
  }

  /// The layer with the value that the reference has for it, or else all that leads to the output.
  void make_reproducer(const DataSet& set, const Flow& flow, Value value, const Layer* layer,
                       const std::vector<Layer>& layers) {
    const Nodes nodes = layer != nullptr ? nodes_of(*layer, layers, flow) : flow.cone_of({value});
    std::optional<DataSet> data = data_for_part(tested_, set, flow, nodes, {value});
    const Value theirs =
        layer != nullptr ? layer->counterpart.value : reference_.file().graph().find(value.name());
    auto wanted = values_at(reference_, set, {theirs});
    if (!data || !wanted || data->expected.front().arrays.empty()) return;
    const Array& own = data->expected.front().arrays.front();
    convert_floats(wanted->front(), own.dtype);
    if (layer != nullptr && layer->counterpart.is_exchangeable)
      wanted->front().arrays[0].dims = own.dims;
    data->expected.front().arrays = std::move(wanted->front().arrays);
    verdict_.reproducer =
        std::make_shared<Reproducer>(tested_.file().view(), nodes, Values{value}, *std::move(data));
  }

  const Trial& trial_;
  const VerifySettings& settings_;
  const Side& reference_;
  const Side& tested_;
  const std::string& name_;
  Criteria criteria_;
  Comparison comparison_;
  Verdict verdict_;
};

}  // namespace

void require_same_inputs(const OpenModel& reference, const OpenModel& tested) {
  for (const auto& [one, other] :
       {std::pair{&reference, &tested}, std::pair{&tested, &reference}}) {
    for (const Port& input : one->interface().inputs) {
      if (input.is_optional || find_input(other->interface(), input.name) != nullptr) continue;
      throw Error(fmt::format(
          "{} needs the input \"{}\", and the inputs of {} are {}. Both must have the same names",
          one->path(), input.name, other->path(), port_names(other->interface().inputs)));
    }
  }
}

Verdict judge_two_files(const Trial& trial, const VerifySettings& settings) {
  return FileJudge(trial, settings).judge();
}

}  // namespace onnx_fix::verify
