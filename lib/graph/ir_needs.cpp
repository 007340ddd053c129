// Which IR version brought in each thing that a model holds.

#include <fmt/format.h>

#include "lib/graph/detail/data.h"
#include "lib/graph/versions.h"

namespace onnx_fix {
namespace {

std::int64_t first_ir_version_with(DType dtype) {
  if (dtype == DType::unknown) return newest_ir_version() + 1;
  if (dtype >= DType::float6e2m3) return 14;
  if (dtype >= DType::uint2) return 13;
  if (dtype >= DType::float8e8m0) return 12;
  if (dtype >= DType::float4e2m1) return 11;
  if (dtype >= DType::uint4) return 10;
  if (dtype >= DType::float8e4m3fn) return 9;
  return dtype == DType::bfloat16 ? 4 : 3;
}

class IrSurvey {
 public:
  explicit IrSurvey(const Model& model) {
    const auto& proto = *model.data().proto;
    see_fields(proto);
    note(proto.training_info_size() > 0, 7, "training information");
    note(proto.configuration_size() > 0, 11, "device configurations");
    for (const Graph graph : model.graphs()) see_graph(*graph.data());
  }

  [[nodiscard]] const IrNeed& need() const { return need_; }

 private:
  void note(bool holds, std::int64_t version, std::string_view content) {
    if (holds && version > need_.version) need_ = {version, std::string(content)};
  }

  template <class Message>
  void see_fields(const Message& message) {
    note(!message.unknown_fields().empty(), newest_ir_version() + 1,
         "fields that ONNX does not define");
  }

  void see_dtype(std::int64_t number) {
    const DType dtype = dtype_from_onnx(number);
    if (number == 0 || first_ir_version_with(dtype) <= need_.version) return;
    need_ = {first_ir_version_with(dtype), dtype == DType::unknown
                                               ? fmt::format("the unknown element type {}", number)
                                               : fmt::format("{} values", dtype)};
  }

  void see_type(const onnx::TypeProto& type) {
    see_fields(type);
    see_dtype(type.tensor_type().elem_type());
    note(type.has_optional_type() || type.has_sparse_tensor_type(), 8, "optional or sparse types");
    if (type.has_sequence_type()) see_type(type.sequence_type().elem_type());
    if (type.has_optional_type()) see_type(type.optional_type().elem_type());
    if (type.has_map_type()) see_type(type.map_type().value_type());
  }

  void see_value(const ValueData* value) {
    if (value == nullptr || value->is_removed) return;
    if (value->type != nullptr) see_type(value->type->proto);
    if (value->declared != nullptr) see_type(value->declared->type());
    if (value->initializer != nullptr) see_dtype(value->initializer->data_type());
  }

  void see_graph(GraphData& graph) {
    if (graph.function != nullptr) {
      see_fields(*graph.function);
      note(true, 8, "functions");
      note(graph.function->attribute_proto_size() > 0, 9, "a function's default attributes");
      note(!graph.function->overload().empty(), 10, "overloaded functions");
    } else {
      see_fields(*graph.proto);
      note(graph.proto->quantization_annotation_size() > 0, 5, "quantisation annotations");
      note(graph.proto->sparse_initializer_size() > 0, 6, "sparse initializers");
    }
    for (const auto* value : graph.inputs) see_value(value);
    for (const auto* value : graph.initializers) {
      note(!value->is_input && !value->is_removed, 4, "initializers that are not inputs");
      see_value(value);
    }
    for (const Node node : Graph(&graph).nodes()) {
      see_fields(*node.data()->proto);
      for (const auto& attribute : node.data()->proto->attribute()) {
        see_fields(attribute);
        see_dtype(attribute.t().data_type());
        if (node.is("Cast") && attribute.name() == "to") see_dtype(attribute.i());
      }
      for (const auto* value : node.data()->outputs) see_value(value);
    }
  }

  IrNeed need_;
};

}  // namespace

IrNeed needed_ir_version(const Model& model) { return IrSurvey(model).need(); }

}  // namespace onnx_fix
