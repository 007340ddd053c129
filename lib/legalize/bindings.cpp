#include "lib/legalize/bindings.h"

#include <algorithm>
#include <cmath>
#include <variant>

namespace onnx_fix {
namespace {

/// The element that a ConstantOfShape repeats.
Tensor fill_element(Node node) {
  const auto value = node.attr("value");
  const auto* tensor = value ? std::get_if<Tensor>(&*value) : nullptr;
  return tensor != nullptr ? *tensor : Tensor::of_reals(DType::float32, {1}, {0});
}

}  // namespace

std::vector<Binding> bindings_of(Node node) {
  const Schema* schema = node.schema();
  if (schema == nullptr) return {};
  std::vector<Binding> bindings;
  const Values inputs = node.inputs();
  for (std::size_t position = 0; position < inputs.size(); ++position) {
    const auto* formal = schema->input(position);
    const Type& type = inputs[position].type();
    if (formal == nullptr || type.kind != Type::Kind::tensor || type.dtype == DType::unknown) {
      continue;
    }
    auto binding = std::ranges::find(bindings, formal->type_parameter, &Binding::parameter);
    if (binding == bindings.end() || !formal->homogeneous) {
      bindings.push_back({.formal = formal, .positions = {position}, .dtype = type.dtype});
    } else {
      binding->positions.push_back(position);
      binding->agrees = binding->agrees && binding->dtype == type.dtype;
    }
  }
  if (const DType dtype = type_from_attribute(node); dtype != DType::unknown) {
    bindings.push_back({.formal = schema->output(0), .dtype = dtype});
  }
  return bindings;
}

DType type_from_attribute(Node node) {
  if (node.is("Cast")) return dtype_from_onnx(node.int_attr("to").value_or(0));
  if (node.is("ConstantOfShape")) {
    // One that refers to a caller's attribute may have no single type.
    return node.has_attr("value") && !node.attr("value") ? DType::unknown
                                                         : fill_element(node).dtype;
  }
  const Schema* schema = node.schema();
  if (schema == nullptr || schema->attribute("dtype") == nullptr) return DType::unknown;
  return node.output().type().kind == Type::Kind::tensor ? node.output().dtype() : DType::unknown;
}

Attr attribute_for_type(Node node, DType dtype) {
  if (node.is("ConstantOfShape")) return {"value", fill_element(node).cast(dtype)};
  return {node.is("Cast") ? "to" : "dtype", static_cast<std::int64_t>(dtype)};
}

bool output_is_bound(Node node, std::size_t position, std::string_view parameter) {
  const auto* formal = node.schema() != nullptr ? node.schema()->output(position) : nullptr;
  return formal != nullptr && formal->homogeneous && formal->type_parameter == parameter;
}

bool is_index_or_condition(const Schema::Formal& formal) {
  // Not a mixture of the two, which is what Equal compares before opset 11.
  if (formal.dtypes.size() == 1 && formal.allows(DType::boolean)) return true;
  return !formal.dtypes.empty() && std::ranges::all_of(formal.dtypes, [](DType dtype) {
    return dtype == DType::int32 || dtype == DType::int64;
  });
}

bool converts_exactly(Value value, DType to) {
  const auto is_real = [](DType dtype) {
    return is_float(dtype) || is_integer(dtype) || dtype == DType::boolean;
  };
  const DType from = value.dtype();
  if (from == to || holds_exactly(to, from)) return true;
  if (!is_real(from) || !is_real(to)) return false;
  const auto constant = value.constant();
  if (!constant) return false;
  const Tensor converted = constant->cast(to);
  for (std::size_t i = 0; i < constant->size(); ++i) {
    const double before = constant->real(i);
    const double after = converted.real(i);
    if (before != after && !(std::isnan(before) && std::isnan(after))) return false;
  }
  // Neighbouring integers beyond 2^53 are one double.
  return converted.cast(from).ints == constant->ints;
}

}  // namespace onnx_fix
