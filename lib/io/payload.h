#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "lib/io/source.h"
#include "lib/tensor/dtype.h"
#include "lib/tensor/tensor_store.h"

namespace onnx_fix::io {

/// The numbers of TensorProto's fields in onnx.proto.
namespace tensor_field {
inline constexpr std::uint32_t dims = 1;
inline constexpr std::uint32_t data_type = 2;
inline constexpr std::uint32_t segment = 3;
inline constexpr std::uint32_t float_data = 4;
inline constexpr std::uint32_t int32_data = 5;
inline constexpr std::uint32_t string_data = 6;
inline constexpr std::uint32_t int64_data = 7;
inline constexpr std::uint32_t raw_data = 9;
inline constexpr std::uint32_t double_data = 10;
inline constexpr std::uint32_t uint64_data = 11;
inline constexpr std::uint32_t data_location = 14;
}  // namespace tensor_field

/// Where in a file the elements of an inline tensor are.
struct Payload {
  DType dtype = DType::unknown;
  std::uint32_t field = 0;
  /// Whole fields, with their tags.
  std::vector<Range> ranges;
  /// The size of the elements as `raw_data`; 0 for strings.
  std::uint64_t raw_bytes = 0;
  /// Whether the tensor spells out `data_location: DEFAULT`.
  bool states_location = false;
  bool in_sparse_tensor = false;
};

/// The bytes that so many elements take as `raw_data`. Nothing for strings and unknown types, and
/// for dimensions that are negative or overflow.
std::optional<std::uint64_t> raw_size(DType dtype, const std::vector<std::int64_t>& dims);

/// Returns nothing unless the tensor is inline and has as many elements as it declares, in the
/// field for its type. Any other tensor is left for protobuf to load, so that the validator sees
/// what is wrong.
std::optional<Payload> find_payload(Source& source, Range tensor);

/// As TensorStore::stream, for a payload and for plain `raw_data`.
bool stream_payload(Source& source, const Payload& payload, const TensorStore::Sink& sink);
void stream_raw(Source& source, Range raw, const TensorStore::Sink& sink);

}  // namespace onnx_fix::io
