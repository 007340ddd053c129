#include "lib/data/array.h"
#include "lib/tensor/floats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

namespace onnx_fix::verify {
namespace {

static_assert(std::endian::native == std::endian::little, "raw_data is copied as it is");

std::size_t element_bytes(DType dtype) { return static_cast<std::size_t>(bit_width(dtype)) / 8; }

std::uint64_t element_bits(const Array& array, std::size_t i) {
  std::uint64_t bits = 0;
  const std::size_t width = element_bytes(array.dtype);
  std::memcpy(&bits, &array.bytes[i * width], width);
  return bits;
}

std::int64_t sign_extended(std::uint64_t bits, DType dtype) {
  const int unused = 64 - bit_width(dtype);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

std::uint64_t to_bits(double value, DType dtype) {
  if (is_float(dtype)) return encode_float(value, dtype);
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
}

}  // namespace

std::size_t Array::size() const {
  std::size_t count = 1;
  for (const std::int64_t dim : dims) count *= static_cast<std::size_t>(dim);
  return count;
}

bool Array::is_numeric() const {
  if (is_float(dtype)) return bit_width(dtype) >= 16;
  return dtype == DType::boolean || (is_integer(dtype) && bit_width(dtype) >= 8);
}

double Array::real(std::size_t i) const {
  // Every element of every inner value passes through here.
  if (dtype == DType::float32) {
    float number = 0;
    std::memcpy(&number, bytes.data() + (i * sizeof number), sizeof number);
    return number;
  }
  const std::uint64_t bits = element_bits(*this, i);
  if (is_float(dtype)) return decode_float(bits, dtype);
  if (dtype == DType::boolean) return bits == 0 ? 0 : 1;
  return is_unsigned(dtype) ? static_cast<double>(bits)
                            : static_cast<double>(sign_extended(bits, dtype));
}

std::string Array::text(std::size_t i) const {
  if (dtype == DType::float64) return fmt::to_string(real(i));
  if (is_float(dtype)) return fmt::to_string(static_cast<float>(real(i)));
  if (dtype == DType::boolean) return real(i) == 0 ? "false" : "true";
  const std::uint64_t bits = element_bits(*this, i);
  return is_unsigned(dtype) ? fmt::to_string(bits) : fmt::to_string(sign_extended(bits, dtype));
}

void Array::push_back(double value) {
  const auto raw = std::bit_cast<std::array<char, 8>>(to_bits(value, dtype));
  bytes.append(raw.data(), element_bytes(dtype));
}

std::string Array::type_text() const { return fmt::format("{}[{}]", dtype, fmt::join(dims, ", ")); }

std::optional<std::size_t> byte_size(DType dtype, const Ints& dims) {
  if (std::ranges::any_of(dims, [](std::int64_t dim) { return dim < 0; })) return std::nullopt;
  if (std::ranges::count(dims, 0) > 0) return 0;
  constexpr std::size_t most_elements = std::numeric_limits<std::size_t>::max() / 256;
  std::size_t count = 1;
  for (const std::int64_t dim : dims) {
    if (static_cast<std::size_t>(dim) > most_elements / count) return std::nullopt;
    count *= static_cast<std::size_t>(dim);
  }
  return (count * static_cast<std::size_t>(bit_width(dtype)) + 7) / 8;
}

bool is_all_nan(const Datum& datum) {
  std::size_t count = 0;
  for (const Array& array : datum.arrays) {
    if (!array.is_numeric()) return false;
    for (std::size_t i = 0, size = array.size(); i < size; ++i, ++count) {
      if (!std::isnan(array.real(i))) return false;
    }
  }
  return count > 0;
}

void convert_floats(Datum& datum, DType to) {
  const auto is_wide_float = [](DType dtype) { return is_float(dtype) && is_ordinary(dtype); };
  for (Array& array : datum.arrays) {
    if (array.dtype == to || !is_wide_float(array.dtype) || !is_wide_float(to)) continue;
    Array converted{.dtype = to, .dims = array.dims};
    for (std::size_t i = 0, size = array.size(); i < size; ++i) converted.push_back(array.real(i));
    array = std::move(converted);
  }
}

const Datum* find_datum(const std::vector<Datum>& data, const std::string& name) {
  const auto found = std::ranges::find(data, name, &Datum::name);
  return found == data.end() ? nullptr : &*found;
}

}  // namespace onnx_fix::verify
