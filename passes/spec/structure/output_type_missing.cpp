// An output is declared without a type or a rank.
//   y  ->  y: float32[N, 3]

#include "passes/rule.h"

#include "passes/spec/structure/stale_annotations.h"

namespace onnx_fix::passes::output_type_missing {
namespace {

// ONNX's checker needs an element type and a rank for each output of the main graph.
Outcome repair(Model& model, Rewriter& rw) {
  std::string text;
  for (const Annotation& output : incomplete_outputs(model.main_graph())) {
    const Type& actual = output.value.type();
    const bool is_known = actual.kind == Type::Kind::other ||
                          (actual.dtype != DType::unknown && (actual.shape || output.type.shape));
    if (!is_known || contradicts(output.type, actual)) continue;
    structure::correct(output, rw);
    text += fmt::format("{}the output \"{}\" is declared without a {} and is {}",
                        text.empty() ? "" : "; ", output.value.name(),
                        output.type.dtype == DType::unknown ? "type" : "shape", actual);
  }
  return text.empty() ? no_match("every output has a type") : fixed("{}", text);
}

}  // namespace

Rule rule() {
  return {.name = "output-type-missing",
          .summary = "An output of the model is declared without a type or a shape",
          .on_model = repair};
}

}  // namespace onnx_fix::passes::output_type_missing
