#include "lib/provenance/half_conversion.h"

#include <algorithm>
#include <cmath>

#include "lib/provenance/exporter.h"
#include "lib/provenance/fx_name.h"
#include "lib/provenance/recorded_call.h"
#include "lib/provenance/traced_file.h"

namespace onnx_fix::torch {
namespace {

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

/// For a float16 operand, the dynamo exporter turns a Python float into a tensor of that type. For
/// a float32 one it does so only with an integer.
bool records_half_arithmetic(Node node) {
  if (node.output().dtype() != DType::float16) return false;
  const std::string_view arguments = call_head(node).arguments;
  if (arguments.find("torch.float16") != std::string_view::npos) return true;
  return arguments.find("%scalar_tensor_default") != std::string_view::npos &&
         std::ranges::any_of(node.inputs(), [](Value input) {
           const double number = input.uniform().value_or(0);
           return number != std::trunc(number);
         });
}

struct HalfExport {
  explicit HalfExport(const Model& model) {
    const Nodes nodes = model.main_graph().nodes();
    is_shown = std::ranges::any_of(nodes, records_half_arithmetic) || is_bare_torchscript(model);
  }

  bool is_shown = false;
};

}  // namespace

// onnxconverter-common and ONNX Runtime's converter name their Casts in these ways.
bool is_converters_cast(Node node) {
  const std::string_view name = node.name();
  return node.is("Cast") && node.role() == Role::original && !call_head(node) &&
         (name.find("_input_cast") != std::string_view::npos ||
          name.find("_output_cast") != std::string_view::npos ||
          name.find("_cast_to_") != std::string_view::npos);
}

bool was_exported_in_half(const Model& model) {
  return !was_converted_to_half(model) && model.analysis<HalfExport>().is_shown;
}

bool was_converted_to_half(const Model& model) { return model.analysis<HalfConversion>().is_shown; }

}  // namespace onnx_fix::torch
