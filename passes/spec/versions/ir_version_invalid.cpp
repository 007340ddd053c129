// The IR version is missing, unknown, or too old for what the file holds.
//   ir_version: 0  ->  the oldest version that holds the content

#include "passes/rule.h"

#include "lib/graph/versions.h"

namespace onnx_fix::passes::ir_version_invalid {
namespace {

// The one limit of an old IR version that readers enforce.
bool breaks_ir_3(const Model& model) {
  return std::ranges::any_of(model.graphs(), [](Graph graph) {
    return !std::ranges::all_of(graph.initializers(), &Value::is_graph_input);
  });
}

Outcome repair(Model& model, Rewriter& rw) {
  const auto version = model.ir_version();
  std::string fault;
  if (version <= 0) {
    fault = "the model has no IR version";
  } else if (version > newest_ir_version()) {
    fault = fmt::format("the IR version is {} and ONNX defines at most {}", version,
                        newest_ir_version());
  } else if (version < 3 && !imports(model.main_graph()).empty()) {
    fault = fmt::format("IR version {} has no opset imports", version);
  } else if (version == 3 && breaks_ir_3(model)) {
    fault = "IR version 3 needs every initializer to be an input";
  } else {
    return no_match("the IR version is valid");
  }

  if (imports(model.main_graph()).empty()) return cannot_fix("{}, and imports no opset", fault);
  const IrNeed need = needed_ir_version(model);
  if (need.version > newest_ir_version()) {
    return cannot_fix("{}; it holds {}", fault, need.content).hint("use a newer onnx-fix");
  }
  const auto chosen =
      std::max(need.version, ir_version_of_opset(model.main_graph().opset().value_or(1)));
  rw.set_ir_version(chosen);
  return fixed("{}; version {} holds its content", fault, chosen);
}

}  // namespace

Rule rule() {
  return {.name = "ir-version-invalid",
          .summary = "The IR version is missing, unknown to ONNX, or too old for the content",
          .on_model = repair};
}

}  // namespace onnx_fix::passes::ir_version_invalid
