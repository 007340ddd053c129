#include "lib/tensor/tensor.h"
#include "lib/tensor/floats.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace onnx_fix {
namespace {

std::int64_t wrap_integer(std::int64_t number, DType dtype) {
  if (dtype == DType::boolean) return number != 0 ? 1 : 0;
  const int spare = 64 - bit_width(dtype);
  if (spare <= 0 || spare == 64) return number;
  const auto raised = static_cast<std::uint64_t>(number) << spare;
  return is_unsigned(dtype) ? static_cast<std::int64_t>(raised >> spare)
                            : static_cast<std::int64_t>(raised) >> spare;
}

std::int64_t truncate_real(double number, DType dtype) {
  if (dtype == DType::boolean) return number != 0 ? 1 : 0;
  if (std::isnan(number)) return 0;
  if (dtype == DType::uint64 && number >= 0x1p63) {
    return number >= 0x1p64 ? -1 : static_cast<std::int64_t>(static_cast<std::uint64_t>(number));
  }
  if (number >= 0x1p63) return std::numeric_limits<std::int64_t>::max();
  return wrap_integer(static_cast<std::int64_t>(std::max(number, -0x1p63)), dtype);
}

}  // namespace

Tensor Tensor::of_ints(DType dtype, Ints dims, Ints elements) {
  return Tensor{.dtype = DType::int64, .dims = std::move(dims), .ints = std::move(elements)}.cast(
      dtype);
}

Tensor Tensor::of_reals(DType dtype, Ints dims, std::vector<double> elements) {
  return Tensor{.dtype = DType::float64, .dims = std::move(dims), .reals = std::move(elements)}
      .cast(dtype);
}

double Tensor::real(std::size_t i) const {
  if (!reals.empty()) return reals.at(i);
  if (dtype == DType::uint64) return static_cast<double>(static_cast<std::uint64_t>(ints.at(i)));
  return static_cast<double>(ints.at(i));
}

Tensor Tensor::cast(DType to) const {
  if (to == dtype) return *this;
  Tensor result{.dtype = to, .dims = dims};
  for (std::size_t i = 0; i < ints.size() + reals.size(); ++i) {
    if (is_float(to)) {
      result.reals.push_back(round_float(real(i), to));
    } else {
      result.ints.push_back(reals.empty() ? wrap_integer(ints[i], to)
                                          : truncate_real(reals[i], to));
    }
  }
  return result;
}

std::string format_as(const Tensor& tensor) {
  constexpr std::size_t shown = 8;
  std::string text = fmt::format("{}[", tensor.dtype);
  for (std::size_t i = 0; i < tensor.dims.size(); ++i) {
    text += fmt::format("{}{}", i > 0 ? ", " : "", tensor.dims[i]);
  }
  text += "] {";
  for (std::size_t i = 0; i < std::min(shown, tensor.size()); ++i) {
    if (i > 0) text += ", ";
    if (!tensor.ints.empty()) text += fmt::format("{}", tensor.ints[i]);
    if (!tensor.reals.empty()) text += fmt::format("{:g}", tensor.reals[i]);
    if (!tensor.strings.empty()) text += fmt::format("\"{}\"", tensor.strings[i]);
  }
  return text + (tensor.size() > shown ? ", ...}" : "}");
}

}  // namespace onnx_fix
