// An input is dynamic, and the graph holds the example's size as a constant.
//   Reshape(x: [length, 2, 8], [5, 4, 4])  ->  Reshape(x, [-1, 4, 4])

#include "passes/rule.h"

#include "passes/sizes/support/declarations.h"
#include "passes/sizes/support/dynamic_size_search.h"
#include "passes/sizes/support/other_sizes.h"
#include "passes/sizes/support/pins.h"

namespace onnx_fix::passes::size_frozen {
namespace {

using Cause = DynamicSizeSearch::Obstacle::Cause;
using Examples = std::map<std::string, std::int64_t>;

/// The sets of sizes to try as the example's. A size is left out of the second of each pair if the
/// first node to pin it also pins it in the PyTorch model. The sizes that the graph requires come
/// first, so that a guess about another does not hold up their repair.
std::vector<Examples> examples_from(const std::vector<Pin>& pins) {
  std::vector<Examples> all;
  for (const bool with_guesses : {false, true}) {
    for (const bool only_suspects : {false, true}) {
      Examples examples;
      for (const Pin& pin : pins) {
        for (const auto& [symbol, value] : pin.values) {
          if (value > 0 && (with_guesses || pin.is_required() || pin.kind == Pin::Kind::annotated))
            examples.emplace(symbol->name,
                             only_suspects && pin.kind == Pin::Kind::needed ? 0 : value);
        }
      }
      std::erase_if(examples, [](const auto& entry) { return entry.second == 0; });
      if (!examples.empty() && std::ranges::count(all, examples) == 0) all.push_back(examples);
    }
  }
  return all;
}

bool is_guess(const Model& model, const DynamicSizeSearch& search, const std::vector<Pin>& pins) {
  std::set<std::string> static_names;
  std::set<std::string> stated_names;
  for (const Pin& pin : pins) {
    for (const auto& [symbol, value] : pin.values) {
      if (pin.kind == Pin::Kind::annotated) static_names.insert(symbol->name);
      if (pin.is_stated) stated_names.insert(symbol->name);
    }
  }
  // A lone annotation of 1 may belong to an input that is broadcast against the others.
  for (const auto& [symbol, value] : annotated_values(model)) {
    if (value > 1) static_names.insert(symbol->name);
  }
  std::erase_if(static_names, [&](const auto& name) { return stated_names.contains(name); });
  return may_change_a_result(model, search, static_names, stated_names);
}

/// A model that fails at sizes that it declares is at fault, unless its module may fail there too.
Severity severity_of(const Pin& pin) {
  return pin.kind == Pin::Kind::literal || pin.kind == Pin::Kind::constant ? Severity::error
                                                                           : Severity::warning;
}

bool has_batch(const Pin& pin, const Model& model) {
  return std::ranges::any_of(sizes::of(model).input_sizes(), [&](const sizes::InputSize& size) {
    return size.axis == 0 && pin.values.contains(size.symbol);
  });
}

/// Whether a weight or a static input had already tied the PyTorch model to these sizes.
bool is_pinned_earlier(const Pin& suspect, const std::vector<Pin>& pins) {
  return std::ranges::all_of(suspect.values, [&](const auto& entry) {
    return std::any_of(pins.data(), &suspect, [&](const Pin& pin) {
      // A batch that reaches a weight's width may have been moved there by the suspect.
      return pin.kind == Pin::Kind::needed && pin.values.contains(entry.first) &&
             suspect.kind != Pin::Kind::absorbed;
    });
  });
}

/// Whether several sizes are flattened into a weight's width, as in `linear(x.view(batch, 400))`.
/// Their values are not known, so they cannot be followed there.
bool feeds_a_weight(const Pin& suspect, const Model& model) {
  const Value result = suspect.node.output();
  const bool is_flattened = suspect.node.is("Reshape") && !has_batch(suspect, model) &&
                            sizes::of(model).dims(result).value_or(sizes::Dims{}).size() == 2 &&
                            suspect.values.size() > 1;
  return is_flattened && std::ranges::any_of(result.uses(), [](const Use& use) {
           return (use.node.is("Gemm") || use.node.is("MatMul")) && use.position == 0;
         });
}

Outcome repair(Model& model, Rewriter& rw) {
  if (!sizes::has_dynamic_input(model)) return no_match("no input has a dynamic size");
  const std::vector<Pin> pins = find_pins(model);
  if (pins.empty()) return no_match("nothing ties a dynamic size to one value");
  const auto suspect = std::ranges::find_if(pins, [&](const Pin& pin) {
    return pin.kind != Pin::Kind::needed && pin.kind != Pin::Kind::annotated &&
           !is_pinned_earlier(pin, pins) && !feeds_a_weight(pin, model);
  });

  std::optional<DynamicSizeSearch::Obstacle> obstacle;
  for (const Examples& examples : examples_from(pins)) {
    const DynamicSizeSearch search(model, rw, examples);
    obstacle = search.obstacle();
    if (obstacle || search.edits().empty()) continue;
    const auto doubt = search.apply(rw);
    const Pin& pin = suspect != pins.end() ? *suspect : pins.front();
    const auto count = search.edits().size();
    const auto outputs = redeclare(model, search.inference(), rw, true);
    if (!is_guess(model, search, pins)) {
      return unless_in_doubt(fixed("{}; {} {} the example's size{}", pin.message, count,
                                   count == 1 ? "constant holds" : "constants hold", outputs)
                                 .at(pin.node),
                             doubt);
    }
    return unless_in_doubt(
               fixed("{}; {} {} may hold the example's size{}", pin.message, count,
                     count == 1 ? "constant" : "constants", outputs)
                   .at(pin.node)
                   .hint("that changes the results at other sizes at which the model runs"),
               doubt)
        .by(Evidence::guess)
        .as(severity_of(pin))
        .unsafe();
  }
  const Cause cause = obstacle ? obstacle->cause : Cause::shapes;
  if (suspect == pins.end() || (cause == Cause::weight && !has_batch(*suspect, model)))
    return no_match("the PyTorch model needs these sizes too");
  if (suspect->kind == Pin::Kind::declared && cause != Cause::constant)
    return no_match("only the name of an output's size is at odds with the graph");
  const bool is_further_on = obstacle && obstacle->node != suspect->node;
  return cannot_fix("{}{}", suspect->message,
                    is_further_on ? fmt::format("; it is not repaired, since {}", *obstacle) : "")
      .at(suspect->node)
      .as(severity_of(*suspect))
      .hint(fmt::format("avoid int(), len() and Python loops on the size and export again, or pin "
                        "it with --dim{}",
                        cause == Cause::constant ? "; " + how_to_keep(obstacle->node) : ""));
}

}  // namespace

Rule rule() {
  return {.name = "size-frozen",
          .summary = "A constant holds the example's value of a dynamic size",
          .evidence = Evidence::graph_form,
          .changes_results = true,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::size_frozen
