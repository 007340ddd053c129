#include "lib/verify/compare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace onnx_fix::verify {
namespace {

double default_tolerance(DType dtype) {
  if (dtype == DType::bfloat16) return 4e-2;
  if (dtype == DType::float16) return 1e-2;
  return dtype == DType::float32 ? 2e-4 : 1e-6;
}

Ints position_of(std::size_t flat, const Ints& dims) {
  Ints position(dims.size());
  auto rest = static_cast<std::int64_t>(flat);
  for (std::size_t axis = dims.size(); axis-- > 0;) {
    position[axis] = rest % dims[axis];
    rest /= dims[axis];
  }
  return position;
}

}  // namespace

void Difference::add(const Datum& got, const Datum& want, const Datum* allowance) {
  if (got.arrays.size() != want.arrays.size()) {
    mismatch_ =
        fmt::format("holds {} tensors instead of {}", got.arrays.size(), want.arrays.size());
    return;
  }
  for (std::size_t i = 0; i < got.arrays.size(); ++i) {
    add_array(got.arrays[i], want.arrays[i],
              allowance != nullptr ? &allowance->arrays[i] : nullptr);
  }
}

void Difference::add_array(const Array& got, const Array& want, const Array* allowance) {
  if (got.dtype != want.dtype || got.dims != want.dims) {
    mismatch_ = fmt::format("is {} instead of {}", got.type_text(), want.type_text());
  }
  if (got.dims == want.dims && got.is_numeric() && want.is_numeric()) {
    add_numbers(got, want, allowance);
  } else if (mismatch_.empty() && (got.bytes != want.bytes || got.strings != want.strings)) {
    mismatch_ = fmt::format("has other {} elements", got.dtype);
  }
}

void Difference::add_numbers(const Array& got, const Array& want, const Array* allowance) {
  const bool is_exact = !is_float(want.dtype);
  const double relative = tolerance_.relative.value_or(default_tolerance(want.dtype));
  const double absolute = tolerance_.absolute.value_or(default_tolerance(want.dtype));
  const std::size_t size = want.size();
  compared_ += size;
  if (got.dtype == want.dtype && got.bytes == want.bytes) return;
  for (std::size_t i = 0; i < size; ++i) {
    const double a = got.real(i);
    const double b = want.real(i);
    // Integers beyond 2^53 may differ and still be the same double.
    const bool same = a == b ? !is_exact || std::abs(b) < 0x1p53 || got.text(i) == want.text(i)
                             : std::isnan(a) && std::isnan(b);
    if (same) continue;
    const double extra =
        allowance == nullptr ? 0 : allowance->real(allowance->dims.empty() ? 0 : i);
    const double distance = std::abs(a - b);
    if (std::isinf(extra) || (extra > 0 && distance <= extra)) continue;
    if (std::isfinite(distance)) {
      largest_ = std::max(largest_, distance);
      sum_ += distance;
      if (!is_exact && distance <= extra + absolute + relative * std::abs(b)) continue;
    } else {
      ++unmeasured_;
    }
    if (outside_++ > 0) continue;
    example_ = fmt::format("element [{}] is {} instead of {}",
                           fmt::join(position_of(i, want.dims), ", "), got.text(i), want.text(i));
    if (!is_exact) example_ += fmt::format(", beyond --rtol {} --atol {}", relative, absolute);
  }
}

std::string Difference::extent() const {
  std::vector<std::string> parts;
  if (!mismatch_.empty()) parts.push_back(mismatch_);
  if (largest_ > 0) {
    parts.push_back(fmt::format("differs by up to {:.3g} (mean {:.3g})", largest_,
                                sum_ / static_cast<double>(compared_ - unmeasured_)));
  }
  if (unmeasured_ > 0) {
    parts.push_back(
        fmt::format("differs by NaN or infinity in {} of {} elements", unmeasured_, compared_));
  }
  if (parts.empty()) return outside_ > 0 ? "differs" : "is the same";
  return fmt::to_string(fmt::join(parts, ", and "));
}

std::string Difference::explanation() const {
  return example_.empty() ? extent() : extent() + ": " + example_;
}

}  // namespace onnx_fix::verify
