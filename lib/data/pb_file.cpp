#include "lib/data/pb_file.h"

#include <onnx/onnx-data.pb.h>
#include <onnx/onnx_pb.h>

#include <algorithm>

#include "lib/platform/error.h"

namespace onnx_fix::verify {
namespace {

template <class Message>
Message parsed_pb(const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) throw Error("it is truncated, or not an ONNX tensor");
  return message;
}

/// Each element of a narrow type is stored in the low bytes of a wider field.
template <class Field>
void append_low_bytes(const Field& field, DType dtype, std::string& bytes) {
  const auto width = static_cast<std::size_t>(std::max(bit_width(dtype) / 8, 1));
  for (const auto& element : field) {
    bytes.append(reinterpret_cast<const char*>(&element), std::min(width, sizeof element));
  }
}

Array array_of(const onnx::TensorProto& tensor) {
  Array array{.dtype = dtype_from_onnx(tensor.data_type()),
              .dims = {tensor.dims().begin(), tensor.dims().end()},
              .bytes = tensor.raw_data(),
              .strings = {tensor.string_data().begin(), tensor.string_data().end()}};
  if (array.dtype == DType::unknown) throw Error("it is empty, or not an ONNX tensor");
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    throw Error("its elements are in external data. Save them in the file itself");
  }
  if (!tensor.has_raw_data()) {
    append_low_bytes(tensor.float_data(), array.dtype, array.bytes);
    append_low_bytes(tensor.double_data(), array.dtype, array.bytes);
    append_low_bytes(tensor.int32_data(), array.dtype, array.bytes);
    append_low_bytes(tensor.int64_data(), array.dtype, array.bytes);
    append_low_bytes(tensor.uint64_data(), array.dtype, array.bytes);
  }
  if (byte_size(array.dtype, array.dims) != array.bytes.size() ||
      array.strings.size() != (array.dtype == DType::string ? array.size() : 0)) {
    throw Error("the number of its elements does not fit its shape, " + array.type_text());
  }
  return array;
}

Datum datum_of(const onnx::TensorProto& tensor) {
  return {.name = tensor.name(), .arrays = {array_of(tensor)}};
}

Datum datum_of(const onnx::SequenceProto& sequence) {
  Datum datum{.name = sequence.name(), .is_sequence = true};
  for (const auto& tensor : sequence.tensor_values()) datum.arrays.push_back(array_of(tensor));
  return datum;
}

Datum datum_of(const onnx::OptionalProto& optional) {
  Datum datum;
  if (optional.has_tensor_value()) datum = datum_of(optional.tensor_value());
  if (optional.has_sequence_value()) datum = datum_of(optional.sequence_value());
  datum.name = optional.name();
  return datum;
}

void fill_tensor(onnx::TensorProto& tensor, const Array& array) {
  tensor.set_data_type(static_cast<int>(array.dtype));
  tensor.mutable_dims()->Add(array.dims.begin(), array.dims.end());
  for (const std::string& text : array.strings) tensor.add_string_data(text);
  if (array.dtype != DType::string) tensor.set_raw_data(array.bytes);
}

}  // namespace

Datum read_pb(const std::string& bytes, const Port& port) {
  if (port.element.kind == Type::Kind::other) {
    throw Error("only tensors, and sequences and optionals of them, can be given as test data");
  }
  if (port.is_optional) return datum_of(parsed_pb<onnx::OptionalProto>(bytes));
  if (port.is_sequence) return datum_of(parsed_pb<onnx::SequenceProto>(bytes));
  return datum_of(parsed_pb<onnx::TensorProto>(bytes));
}

std::string write_pb(const Datum& datum, const Port& port) {
  onnx::OptionalProto optional;
  optional.set_name(datum.name);
  if (port.is_sequence) {
    onnx::SequenceProto& sequence = *optional.mutable_sequence_value();
    optional.set_elem_type(onnx::OptionalProto::SEQUENCE);
    sequence.set_name(datum.name);
    sequence.set_elem_type(onnx::SequenceProto::TENSOR);
    for (const Array& array : datum.arrays) fill_tensor(*sequence.add_tensor_values(), array);
  } else if (!datum.arrays.empty()) {
    optional.set_elem_type(onnx::OptionalProto::TENSOR);
    optional.mutable_tensor_value()->set_name(datum.name);
    fill_tensor(*optional.mutable_tensor_value(), datum.arrays.front());
  }
  if (port.is_optional) return optional.SerializeAsString();
  return port.is_sequence ? optional.sequence_value().SerializeAsString()
                          : optional.tensor_value().SerializeAsString();
}

}  // namespace onnx_fix::verify
