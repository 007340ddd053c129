#pragma once

#include <onnx/onnx_pb.h>

#include "lib/tensor/attribute.h"
#include "lib/tensor/tensor_store.h"
#include "lib/tensor/type.h"

// Conversions between protobuf messages and our plain types.

namespace onnx_fix {

/// Tensors with more elements than this are never decoded.
inline constexpr std::int64_t max_decoded_elements = 4096;

Type to_type(const onnx::TypeProto& proto);
onnx::TypeProto to_proto(const Type& type);
void write_shape(const Shape& shape, onnx::TensorShapeProto& proto);
/// Nothing if a size is negative or the product overflows.
std::optional<std::int64_t> element_count(const Ints& dims);
/// Nothing if it is large, malformed, or of a type that Tensor does not hold.
std::optional<Tensor> decode_tensor(const onnx::TensorProto& proto, const TensorStore* store);
/// The number that all elements hold, if they are equal. The tensor may have any size.
std::optional<double> uniform_element(const onnx::TensorProto& proto, const TensorStore* store);
void encode_tensor(const Tensor& tensor, onnx::TensorProto& proto);

std::optional<AttrValue> decode_attribute(const onnx::AttributeProto& proto,
                                          const TensorStore* store);
void encode_attribute(const AttrValue& value, onnx::AttributeProto& proto);

}  // namespace onnx_fix
