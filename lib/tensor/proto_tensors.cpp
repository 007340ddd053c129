#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "lib/platform/error.h"
#include "lib/tensor/floats.h"
#include "lib/tensor/overflow.h"
#include "lib/tensor/proto.h"
#include "lib/tensor/tensor_store.h"

namespace onnx_fix {
namespace {

static_assert(std::endian::native == std::endian::little, "raw_data is read in place");

void append_element(Tensor& tensor, std::uint64_t bits) {
  const int spare = 64 - bit_width(tensor.dtype);
  if (is_float(tensor.dtype)) {
    tensor.reals.push_back(decode_float(bits, tensor.dtype));
  } else if (tensor.dtype == DType::boolean) {
    tensor.ints.push_back(bits != 0 ? 1 : 0);
  } else if (is_unsigned(tensor.dtype)) {
    tensor.ints.push_back(static_cast<std::int64_t>(bits));
  } else {
    tensor.ints.push_back(static_cast<std::int64_t>(bits << spare) >> spare);
  }
}

std::uint64_t element_bits(const Tensor& tensor, std::size_t i) {
  if (!is_float(tensor.dtype)) return static_cast<std::uint64_t>(tensor.ints.at(i));
  return encode_float(tensor.reals.at(i), tensor.dtype);
}

// Passes each element's bits to `visit`, wherever they are stored. Returns false if `visit` or the
// store stops early.
template <class Visit>
bool for_each_element(const onnx::TensorProto& proto, const TensorStore* store, Visit visit) {
  const auto dtype = dtype_from_onnx(proto.data_type());
  if (!is_ordinary(dtype)) return false;
  const auto width = static_cast<std::size_t>(bit_width(dtype) / 8);
  bool going = true;
  const auto read_raw = [&](std::string_view bytes) {
    for (; going && bytes.size() >= width; bytes.remove_prefix(width)) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, bytes.data(), width);
      going = visit(bits);
    }
    return going;
  };
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    return store != nullptr && store->stream(proto, read_raw) && going;
  }
  if (proto.has_raw_data()) return read_raw(proto.raw_data());
  const auto read_integer = [&](auto number) { return visit(static_cast<std::uint64_t>(number)); };
  return std::ranges::all_of(proto.int32_data(), read_integer) &&
         std::ranges::all_of(proto.int64_data(), read_integer) &&
         std::ranges::all_of(proto.uint64_data(), read_integer) &&
         std::ranges::all_of(proto.float_data(),
                             [&](float x) { return visit(std::bit_cast<std::uint32_t>(x)); }) &&
         std::ranges::all_of(proto.double_data(),
                             [&](double x) { return visit(std::bit_cast<std::uint64_t>(x)); });
}

}  // namespace

std::optional<std::int64_t> element_count(const Ints& dims) {
  std::int64_t count = 1;
  for (const auto size : dims) {
    if (size < 0 || multiply_overflows(count, size, count)) return std::nullopt;
  }
  return count;
}

std::optional<Tensor> decode_tensor(const onnx::TensorProto& proto, const TensorStore* store) {
  Tensor tensor{.dtype = dtype_from_onnx(proto.data_type()),
                .dims = {proto.dims().begin(), proto.dims().end()}};
  const auto count = element_count(tensor.dims);
  if (!count || *count > max_decoded_elements) return std::nullopt;
  const auto wanted = static_cast<std::size_t>(*count);
  if (tensor.dtype == DType::string) {
    tensor.strings.assign(proto.string_data().begin(), proto.string_data().end());
  } else if (!for_each_element(proto, store, [&](std::uint64_t bits) {
               append_element(tensor, bits);
               return tensor.size() <= wanted;
             })) {
    return std::nullopt;
  }
  return tensor.size() == wanted ? std::optional(std::move(tensor)) : std::nullopt;
}

std::optional<double> uniform_element(const onnx::TensorProto& proto, const TensorStore* store) {
  std::optional<std::uint64_t> first;
  const bool same = for_each_element(proto, store, [&](std::uint64_t bits) {
    if (!first) first = bits;
    return bits == *first;
  });
  if (!same || !first) return std::nullopt;
  Tensor element{.dtype = dtype_from_onnx(proto.data_type())};
  append_element(element, *first);
  return element.real(0);
}

void encode_tensor(const Tensor& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(static_cast<int>(tensor.dtype));
  proto.mutable_dims()->Assign(tensor.dims.begin(), tensor.dims.end());
  if (tensor.dtype == DType::string) {
    proto.mutable_string_data()->Assign(tensor.strings.begin(), tensor.strings.end());
    return;
  }
  if (!is_ordinary(tensor.dtype)) {
    throw InternalError(fmt::format("cannot write a constant of type {}", tensor.dtype));
  }
  const auto width = static_cast<std::size_t>(bit_width(tensor.dtype) / 8);
  std::string bytes(tensor.size() * width, '\0');
  for (std::size_t i = 0; i < tensor.size(); ++i) {
    const auto bits = element_bits(tensor, i);
    std::memcpy(&bytes[i * width], &bits, width);
  }
  proto.set_raw_data(std::move(bytes));
}

std::optional<AttrValue> decode_attribute(const onnx::AttributeProto& proto,
                                          const TensorStore* store) {
  switch (proto.type()) {
    case onnx::AttributeProto::INT:
      return proto.i();
    case onnx::AttributeProto::FLOAT:
      return proto.f();
    case onnx::AttributeProto::STRING:
      return proto.s();
    case onnx::AttributeProto::INTS:
      return Ints(proto.ints().begin(), proto.ints().end());
    case onnx::AttributeProto::FLOATS:
      return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case onnx::AttributeProto::STRINGS:
      return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
    case onnx::AttributeProto::TENSOR:
      return decode_tensor(proto.t(), store);
    default:
      return std::nullopt;
  }
}

void encode_attribute(const AttrValue& value, onnx::AttributeProto& proto) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    proto.set_type(onnx::AttributeProto::INT);
    proto.set_i(*integer);
  } else if (const auto* real = std::get_if<float>(&value)) {
    proto.set_type(onnx::AttributeProto::FLOAT);
    proto.set_f(*real);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    proto.set_type(onnx::AttributeProto::STRING);
    proto.set_s(*text);
  } else if (const auto* integers = std::get_if<Ints>(&value)) {
    proto.set_type(onnx::AttributeProto::INTS);
    proto.mutable_ints()->Assign(integers->begin(), integers->end());
  } else if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
    proto.set_type(onnx::AttributeProto::FLOATS);
    proto.mutable_floats()->Assign(reals->begin(), reals->end());
  } else if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
    proto.set_type(onnx::AttributeProto::STRINGS);
    proto.mutable_strings()->Assign(texts->begin(), texts->end());
  } else {
    proto.set_type(onnx::AttributeProto::TENSOR);
    encode_tensor(std::get<Tensor>(value), *proto.mutable_t());
  }
}

}  // namespace onnx_fix
