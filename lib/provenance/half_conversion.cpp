#include "lib/provenance/half_conversion.h"

#include <algorithm>

#include "lib/provenance/fx_name.h"
#include "lib/provenance/recorded_call.h"

namespace onnx_fix::torch {
namespace {

/// onnxconverter-common and ONNX Runtime's converter name their Casts in these ways.
bool is_converters_cast(Node node) {
  const std::string_view name = node.name();
  return node.is("Cast") && node.role() == Role::original && !call_head(node) &&
         (name.find("_input_cast") != std::string_view::npos ||
          name.find("_output_cast") != std::string_view::npos ||
          name.find("_cast_to_") != std::string_view::npos);
}

/// Whether a call that asked for float32, and that the exporter gets right, gives a half type.
bool contradicts_its_call(Node node) {
  if (!node.is_as_exported() || !is_half(node.output().dtype())) return false;
  const CallHead head = call_head(node);
  return (names_conversion(head.name) || head.is("aten.softmax") || head.is("aten.log_softmax")) &&
         head.arguments.find("torch.float32") != std::string_view::npos &&
         (node.is("Cast") || node.output().name() == head.name);
}

struct HalfConversion {
  explicit HalfConversion(const Model& model)
      : is_shown(std::ranges::any_of(model.main_graph().nodes(), [](Node node) {
          return is_converters_cast(node) || contradicts_its_call(node);
        })) {}

  bool is_shown;
};

}  // namespace

bool was_converted_to_half(const Model& model) { return model.analysis<HalfConversion>().is_shown; }

}  // namespace onnx_fix::torch
