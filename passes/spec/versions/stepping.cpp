#include "passes/spec/versions/stepping.h"

#include "passes/spec/versions/neutral.h"
#include "passes/spec/versions/steps.h"

namespace onnx_fix::passes::versions {
namespace {

const Step& classified_step(std::string_view op, int version) {
  const Step* step = find_step(op, version);
  require(step != nullptr,
          fmt::format("onnx-fix does not convert its change in opset {}", version));
  return *step;
}

void raise_draft(Draft& draft, int source, int target) {
  const auto op = draft.node().op();
  for (int version = source + 1; version <= target && draft.results().empty(); ++version) {
    const Schema* schema = find_schema(op, version);
    if (!schema || schema->since_version != version || !find_schema(op, version - 1)) continue;
    if (const auto up = classified_step(op, version).up) up(draft);
    // In a function, an attribute that no call passes counts as absent.
    for (const std::string& name : draft.attr_names()) {
      if (!schema->attribute(name) && !draft.has_attr(name)) draft.remove_attr(name);
    }
  }
}

void drop_additions(Draft& draft, const Schema& newer, const Schema& older) {
  const Node node = draft.node();
  for (const std::string& name : draft.attr_names()) {
    if (!newer.attribute(name) || older.attribute(name)) continue;
    const auto value = draft.attr(name);
    if (!value || is_neutral(node, name, *value)) {
      draft.remove_attr(name);
    } else {
      // The legalizer writes out the scatter reductions that an opset lacks.
      require(name == "reduction", fmt::format("its {} needs opset {}", name, newer.since_version));
    }
  }
  for (std::size_t i = 0; i < draft.inputs().size(); ++i) {
    if (!newer.input(i) || older.input(i)) continue;
    require(!draft.input(i),
            fmt::format("its input {} needs opset {}", newer.input(i)->name, newer.since_version));
    draft.drop_inputs_from(i);
  }
}

void lower_draft(Draft& draft, int source, int target) {
  const auto op = draft.node().op();
  const Schema* schema = find_schema(op, source);
  const Schema* wanted = find_schema(op, target);
  require(wanted != nullptr && !wanted->deprecated, "that opset does not have the operator");
  while (schema && schema->since_version > target) {
    if (const auto down = classified_step(op, schema->since_version).down) down(draft);
    if (!draft.results().empty()) return;
    const Schema* older = find_schema(op, schema->since_version - 1);
    drop_additions(draft, *schema, *older);
    schema = older;
  }
}

}  // namespace

void step_between(Draft& draft, int source, int target) {
  (source < target ? raise_draft : lower_draft)(draft, source, target);
}

}  // namespace onnx_fix::passes::versions
