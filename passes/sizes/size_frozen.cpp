// An input is dynamic, and the graph holds the example's size as a constant.
//   Reshape(x: [length, 2, 8], [5, 4, 4])  ->  Reshape(x, [-1, 4, 4])

#include "passes/rule.h"

#include "passes/sizes/support/declarations.h"
#include "passes/sizes/support/dynamic_size_search.h"
#include "passes/sizes/support/pins.h"

namespace onnx_fix::passes::size_frozen {
namespace {

using Examples = std::map<std::string, std::int64_t>;

/// With `only_suspects`, a size is left out if the first node to pin it also pins it in the PyTorch
/// model.
Examples examples_from(const std::vector<Pin>& pins, bool only_suspects) {
  Examples examples;
  for (const Pin& pin : pins) {
    for (const auto& [symbol, value] : pin.values) {
      if (value > 0)
        examples.emplace(symbol->name, only_suspects && pin.kind == Pin::Kind::needed ? 0 : value);
    }
  }
  std::erase_if(examples, [](const auto& entry) { return entry.second == 0; });
  return examples;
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
  // Without other evidence, a Reshape that moves the batch may be what the model does.
  const bool is_guess = pins.front().kind == Pin::Kind::absorbed;

  std::optional<DynamicSizeSearch::Obstacle> obstacle;
  Examples tried;
  for (const bool only_suspects : {false, true}) {
    const Examples examples = examples_from(pins, only_suspects);
    if (examples.empty() || std::exchange(tried, examples) == examples) continue;
    const DynamicSizeSearch search(model, examples);
    obstacle = search.obstacle();
    if (obstacle || search.edits().empty()) continue;
    search.apply(rw);
    const Pin& pin = suspect != pins.end() ? *suspect : pins.front();
    const auto count = search.edits().size();
    return fixed("{}; {} {} the example's size{}", pin.message, count,
                 count == 1 ? "constant holds" : "constants hold",
                 redeclare(model, search.inference(), rw, true))
        .at(pin.node)
        .as(is_guess ? Severity::warning : Severity::error)
        .unsafe(is_guess);
  }
  const bool ends_at_weight =
      suspect != pins.end() && obstacle && obstacle->is_weight && !has_batch(*suspect, model);
  if (suspect == pins.end() || ends_at_weight)
    return no_match("the PyTorch model needs these sizes too");
  const bool is_further_on = obstacle && obstacle->node != suspect->node;
  return cannot_fix("{}{}", suspect->message,
                    is_further_on ? fmt::format("; it is not repaired, since {}", *obstacle) : "")
      .at(suspect->node)
      .as(suspect->kind == Pin::Kind::literal ? Severity::error : Severity::warning)
      .hint(
          "avoid int(), len() and Python loops on the size and export again, or pin it with "
          "--dim");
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
