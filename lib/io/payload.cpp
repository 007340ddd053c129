#include "lib/io/payload.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <string>

#include "lib/io/wire.h"

namespace onnx_fix::io {
namespace {

/// The typed field that holds elements of `dtype`.
std::uint32_t typed_field(DType dtype) {
  switch (dtype) {
    case DType::float32:
    case DType::complex64:
      return tensor_field::float_data;
    case DType::float64:
    case DType::complex128:
      return tensor_field::double_data;
    case DType::int64:
      return tensor_field::int64_data;
    case DType::uint32:
    case DType::uint64:
      return tensor_field::uint64_data;
    case DType::string:
      return tensor_field::string_data;
    default:
      return tensor_field::int32_data;
  }
}

/// How one value of a data field is written when it is not packed; nothing for any other field.
std::optional<WireType> value_encoding(std::uint32_t field) {
  switch (field) {
    case tensor_field::float_data:
      return WireType::fixed32;
    case tensor_field::double_data:
      return WireType::fixed64;
    case tensor_field::int32_data:
    case tensor_field::int64_data:
    case tensor_field::uint64_data:
      return WireType::varint;
    case tensor_field::string_data:
    case tensor_field::raw_data:
      return WireType::bytes;
    default:
      return std::nullopt;
  }
}

/// The raw bytes that one value of a data field stands for. Types under a byte come packed.
std::size_t value_bytes(const Payload& payload) {
  if (payload.field == tensor_field::raw_data) return 1;
  return std::max(1, bit_width(payload.dtype) / (is_complex(payload.dtype) ? 16 : 8));
}

std::uint64_t count_values(Source& source, const Field& field, WireType encoding) {
  if (field.number == tensor_field::raw_data) return field.body.size();
  if (field.type == encoding) return 1;
  if (encoding == WireType::varint) return count_varints(source, field.body);
  const std::uint64_t width = encoding == WireType::fixed32 ? 4 : 8;
  if (field.body.size() % width != 0) throw Malformed(field.whole.begin, 0);
  return field.body.size() / width;
}

void append_dims(Source& source, const Field& field, std::vector<std::int64_t>& dims) {
  const auto append = [&](std::uint64_t dim) {
    dims.push_back(static_cast<std::int64_t>(dim));
    return true;
  };
  if (field.type == WireType::varint) append(field.value);
  if (field.type == WireType::bytes) read_varints(source, field.body, append);
}

bool is_complete(const Payload& payload, std::uint64_t values,
                 const std::vector<std::int64_t>& dims) {
  const bool raw = payload.field == tensor_field::raw_data;
  // A type newer than we know has no size to check against.
  if (payload.dtype == DType::unknown) return raw;
  if (!raw && payload.field != typed_field(payload.dtype)) return false;
  if (payload.dtype == DType::string) return !raw && raw_size(DType::uint8, dims) == values;
  // The typed field gives each 6-bit element a value of its own, so its bytes are not raw data.
  if (!raw && bit_width(payload.dtype) == 6) return false;
  return raw_size(payload.dtype, dims) == values * value_bytes(payload);
}

/// Gathers bytes into chunks that end between elements of any type.
class ElementChunks {
 public:
  explicit ElementChunks(const TensorStore::Sink& sink) : sink_(sink) {}

  bool operator()(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::string_view fits = bytes.substr(0, chunk_bytes - chunk_.size());
      chunk_ += fits;
      bytes.remove_prefix(fits.size());
      if (chunk_.size() == chunk_bytes && !flush()) return false;
    }
    return true;
  }

  bool flush() {
    const bool go_on = chunk_.empty() || sink_(chunk_);
    chunk_.clear();
    return go_on;
  }

 private:
  static constexpr std::size_t chunk_bytes = std::size_t{1} << 16U;
  const TensorStore::Sink& sink_;
  std::string chunk_;
};

}  // namespace

std::optional<std::uint64_t> raw_size(DType dtype, const std::vector<std::int64_t>& dims) {
  std::uint64_t bits = bit_width(dtype);
  if (bits == 0 || std::ranges::any_of(dims, [](auto dim) { return dim < 0; })) return std::nullopt;
  if (std::ranges::count(dims, 0) > 0) return 0;
  for (const std::uint64_t dim : dims) {
    if (bits > std::numeric_limits<std::int64_t>::max() / dim) return std::nullopt;
    bits *= dim;
  }
  return (bits + 7) / 8;
}

std::optional<Payload> find_payload(Source& source, Range tensor) {
  Payload payload;
  std::vector<std::int64_t> dims;
  std::uint64_t values = 0;
  Field field;
  for (FieldReader fields(source, tensor); fields.next(field);) {
    if (field.number == tensor_field::segment) return std::nullopt;
    if (field.number == tensor_field::dims) append_dims(source, field, dims);
    if (field.is(tensor_field::data_type, WireType::varint)) {
      payload.dtype = dtype_from_onnx(static_cast<std::int32_t>(field.value));
    }
    if (field.is(tensor_field::data_location, WireType::varint)) {
      if (field.value != 0) return std::nullopt;
      payload.states_location = true;
    }

    // With another wire type, protobuf takes it for an unknown field.
    const auto encoding = value_encoding(field.number);
    if (!encoding || (field.type != *encoding && field.type != WireType::bytes)) continue;
    const bool continues = field.number == payload.field && field.number != tensor_field::raw_data;
    if (payload.field != 0 && !continues) return std::nullopt;
    payload.field = field.number;
    values += count_values(source, field, *encoding);
    if (continues && payload.ranges.back().end == field.whole.begin) {
      payload.ranges.back().end = field.whole.end;
    } else {
      payload.ranges.push_back(field.whole);
    }
  }
  if (!is_complete(payload, values, dims)) return std::nullopt;
  if (payload.dtype != DType::string) payload.raw_bytes = values * value_bytes(payload);
  return payload;
}

bool stream_payload(Source& source, const Payload& payload, const TensorStore::Sink& sink) {
  if (payload.field == tensor_field::string_data) return false;
  ElementChunks chunks(sink);
  const std::size_t width = value_bytes(payload);
  const auto take_number = [&](std::uint64_t value) {
    return chunks({std::bit_cast<std::array<char, sizeof value>>(value).data(), width});
  };
  const auto take_field = [&](const Field& field) {
    if (field.type == WireType::varint) return take_number(field.value);
    if (value_encoding(field.number) == WireType::varint) {
      return read_varints(source, field.body, take_number);
    }
    return source.read(field.body, std::ref(chunks));
  };
  for (const Range range : payload.ranges) {
    Field field;
    for (FieldReader fields(source, range); fields.next(field);) {
      if (!take_field(field)) return true;
    }
  }
  chunks.flush();
  return true;
}

void stream_raw(Source& source, Range raw, const TensorStore::Sink& sink) {
  ElementChunks chunks(sink);
  if (source.read(raw, std::ref(chunks))) chunks.flush();
}

}  // namespace onnx_fix::io
