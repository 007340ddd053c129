#include "tests/support/array.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "tests/support/text.h"

namespace onnx_fix::testing {
namespace {

struct BrainFloat {
  std::uint16_t bits = 0;

  BrainFloat() = default;
  explicit BrainFloat(long double value) {
    const auto wide = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    const auto to_nearest_even = wide + 0x7FFFU + ((wide >> 16U) & 1U);
    bits = static_cast<std::uint16_t>(std::isnan(value) ? 0x7FC0U : to_nearest_even >> 16U);
  }
  explicit operator long double() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }
};

struct ElementType {
  DType dtype;
  std::string_view name;
  /// 0 for the types that are compared exactly.
  double tolerance;
  std::size_t width;
  long double (*load)(const char*);
  void (*store)(long double, std::string&);
};

/// `Via` is the type through which a `T` converts.
template <typename T, typename Via = T>
constexpr ElementType element(DType dtype, std::string_view name, double tolerance = 0) {
  return {dtype,
          name,
          tolerance,
          sizeof(T),
          [](const char* bytes) {
            T value{};
            std::memcpy(&value, bytes, sizeof value);
            return static_cast<long double>(static_cast<Via>(value));
          },
          [](long double number, std::string& bytes) {
            const auto value = static_cast<T>(static_cast<Via>(number));
            bytes.append(std::bit_cast<std::array<char, sizeof value>>(value).data(), sizeof value);
          }};
}

constexpr std::array element_types{
    element<float>(DType::float32, "float", 1e-5),
    element<double>(DType::float64, "double", 1e-9),
    element<_Float16, float>(DType::float16, "float16", 2e-3),
    element<BrainFloat>(DType::bfloat16, "bfloat16", 2e-2),
    element<std::int8_t>(DType::int8, "int8"),
    element<std::int16_t>(DType::int16, "int16"),
    element<std::int32_t>(DType::int32, "int32"),
    element<std::int64_t>(DType::int64, "int64"),
    element<std::uint8_t>(DType::uint8, "uint8"),
    element<std::uint16_t>(DType::uint16, "uint16"),
    element<std::uint32_t>(DType::uint32, "uint32"),
    element<std::uint64_t>(DType::uint64, "uint64"),
    element<std::uint8_t>(DType::boolean, "bool"),
};

const ElementType& element_type(DType dtype) {
  for (const auto& type : element_types) {
    if (type.dtype == dtype) return type;
  }
  throw std::runtime_error(fmt::format("no arrays of ONNX type {}", static_cast<int>(dtype)));
}

long double parse_number(const std::string& word) {
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  char* end = nullptr;
  const long double number = std::strtold(word.c_str(), &end);
  if (*end != '\0') throw std::runtime_error("not a number: " + word);
  return number;
}

/// The same on every platform, which the standard distributions are not.
void fill_at_random(Array& array, std::uint32_t state) {
  const bool is_real = element_type(array.dtype).tolerance > 0;
  const unsigned choices = array.dtype == DType::boolean ? 2 : 4;
  for (std::size_t i = 0; i < array.size(); ++i) {
    state = (state * 1664525U) + 1013904223U;
    const unsigned draw = state >> 16U;
    array.append(is_real ? (draw / 16384.0L) - 2 : draw % choices);
  }
}

std::string type_text(const Array& array) {
  if (array.shape.empty()) return std::string(onnx_type_name(array.dtype));
  return fmt::format("{}[{}]", onnx_type_name(array.dtype), fmt::join(array.shape, ","));
}

std::string element_text(const Array& array, std::size_t index) {
  const auto value = array.at(index);
  if (element_type(array.dtype).tolerance == 0) return fmt::format("{:.0f}", value);
  if (std::isnan(value)) return "nan";
  if (array.dtype == DType::float64) return fmt::format("{}", static_cast<double>(value));
  return fmt::format("{}", static_cast<float>(value));
}

}  // namespace

Array Array::of(DType dtype, std::vector<std::int64_t> shape, const std::vector<double>& values) {
  Array array{.dtype = dtype, .shape = std::move(shape)};
  if (values.size() != array.size()) throw std::runtime_error("the values do not fit the shape");
  for (const double value : values) array.append(value);
  return array;
}

std::size_t Array::size() const {
  std::size_t count = 1;
  for (const auto extent : shape) count *= static_cast<std::size_t>(extent);
  return count;
}

long double Array::at(std::size_t index) const {
  const auto& type = element_type(dtype);
  return type.load(&bytes.at(index * type.width));
}

void Array::append(long double value) { element_type(dtype).store(value, bytes); }

bool array_can_hold(DType dtype) {
  return std::ranges::count(element_types, dtype, &ElementType::dtype) > 0;
}

std::string_view onnx_type_name(DType dtype) { return element_type(dtype).name; }

Array parse_array(std::string_view text, std::uint32_t seed) {
  const auto whole = trim(text);
  const auto name = whole.substr(0, whole.find_first_of("[{ "));
  const auto* type = std::ranges::find(element_types, name, &ElementType::name);
  if (type == element_types.end()) throw std::runtime_error(fmt::format("no type in '{}'", whole));

  Array array{.dtype = type->dtype};
  auto values = trim(whole.substr(name.size()));
  if (values.starts_with('[')) {
    const auto [dimensions, rest] = cut(values.substr(1), "]");
    for (const auto& extent : split(dimensions, ",")) array.shape.push_back(std::stoll(extent));
    values = rest;
  }

  if (values == "iota") {
    for (std::size_t i = 0; i < array.size(); ++i) array.append(static_cast<long double>(i));
  } else if (values == "random") {
    fill_at_random(array, seed);
  } else if (values.starts_with('{') && values.ends_with('}')) {
    auto words = split(values.substr(1, values.size() - 2), ",");
    if (words.size() == 1) words.assign(array.size(), std::string(words.front()));
    if (words.size() != array.size()) {
      throw std::runtime_error(fmt::format("{} values in '{}'", words.size(), whole));
    }
    for (const auto& word : words) array.append(parse_number(word));
  } else {
    throw std::runtime_error(fmt::format("no values in '{}'", whole));
  }
  return array;
}

std::string to_text(const Array& array, std::size_t most) {
  std::vector<std::string> values;
  const auto held = array.bytes.size() / element_type(array.dtype).width;
  for (std::size_t i = 0; i < std::min(held, most); ++i) values.push_back(element_text(array, i));
  if (held > most) values.emplace_back("...");
  return fmt::format("{} {{{}}}", type_text(array), fmt::join(values, ", "));
}

std::string mismatch(const Array& got, const Array& want, std::optional<double> tolerance) {
  const auto both = [&] { return fmt::format("got {}, want {}", to_text(got), to_text(want)); };
  if (got.dtype != want.dtype || got.shape != want.shape) return both();
  const double usual = element_type(want.dtype).tolerance;
  const double allowed = usual == 0 ? 0 : tolerance.value_or(usual);
  for (std::size_t i = 0; i < want.size(); ++i) {
    const auto a = got.at(i);
    const auto b = want.at(i);
    const bool close = std::isfinite(b) && std::abs(a - b) <= allowed * (1 + std::abs(b));
    if (a == b || close || (std::isnan(a) && std::isnan(b))) continue;
    return fmt::format("element {} is {}, not {}: {}", i, element_text(got, i),
                       element_text(want, i), both());
  }
  return {};
}

std::string mismatch(const Arrays& got, const Arrays& want, std::optional<double> tolerance) {
  for (const auto& [name, array] : got) {
    if (!want.contains(name)) return fmt::format("{} is not expected: {}", name, to_text(array));
    const auto difference = mismatch(array, want.at(name), tolerance);
    if (!difference.empty()) return fmt::format("{}: {}", name, difference);
  }
  return got.size() == want.size() ? "" : "an expected output is missing";
}

}  // namespace onnx_fix::testing
