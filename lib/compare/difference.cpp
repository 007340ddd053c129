#include "lib/compare/difference.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace onnx_fix::verify {
namespace {

/// From here on an element may be the fill of a mask, which says nothing of the others' size.
constexpr double least_fill = 9000;

double default_tolerance(DType dtype) {
  if (dtype == DType::bfloat16) return 4e-2;
  if (dtype == DType::float16) return 1e-2;
  return dtype == DType::float32 ? 2e-4 : 1e-6;
}

/// Runtimes may flush smaller numbers to zero, or hold them in only a few bits.
double least_tolerance(DType dtype) {
  if (dtype == DType::float16) return 0x1p-22;
  return dtype == DType::float64 ? std::numeric_limits<double>::min() : 0x1p-126;
}

/// The largest magnitude, up to 1. Beyond that it is the lower quartile, so that a few large
/// elements excuse no error in the rest.
double scale_of(const Array& array) {
  constexpr std::size_t most_sampled = 1024;
  const std::size_t size = array.size();
  const std::size_t stride = (size / most_sampled) | 1U;
  std::vector<double> sample;
  double largest = 0;
  for (std::size_t i = 0; i < size; ++i) {
    const double magnitude = std::abs(array.real(i));
    if (!std::isfinite(magnitude)) continue;
    largest = std::max(largest, magnitude);
    if (i % stride == 0 && magnitude < least_fill) sample.push_back(magnitude);
  }
  if (largest <= 1 || sample.empty()) return std::min(largest, 1.0);
  const auto quartile = sample.begin() + std::ssize(sample) / 4;
  std::ranges::nth_element(sample, quartile);
  return std::max(*quartile, 1.0);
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

std::optional<double> if_finite(bool is_known, double number) {
  return is_known && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

}  // namespace

Difference::Difference(const Datum& got, const Datum& want, Tolerance tolerance,
                       const Datum* allowance, double noise) {
  if (got.arrays.size() != want.arrays.size()) {
    mismatch_ =
        fmt::format("holds {} tensors instead of {}", got.arrays.size(), want.arrays.size());
    return;
  }
  for (std::size_t i = 0; i < got.arrays.size(); ++i) {
    const Array& a = got.arrays[i];
    const Array& b = want.arrays[i];
    if (a.dtype != b.dtype || a.dims != b.dims)
      mismatch_ = fmt::format("is {} instead of {}", a.type_text(), b.type_text());
    if (a.dims == b.dims && a.is_numeric() && b.is_numeric()) {
      add_numbers(a, b, tolerance, allowance != nullptr ? &allowance->arrays[i] : nullptr, noise);
    } else if (mismatch_.empty() && (a.bytes != b.bytes || a.strings != b.strings)) {
      mismatch_ = fmt::format("has other {} elements", a.dtype);
    }
  }
}

void Difference::add_numbers(const Array& got, const Array& want, Tolerance tolerance,
                             const Array* allowance, double noise) {
  is_exact_ = !is_float(want.dtype);
  const double usual = default_tolerance(want.dtype);
  const double relative = tolerance.relative.value_or(usual);
  const double absolute = tolerance.absolute.value_or(
      std::max({usual * scale_of(want), std::min(noise, usual), least_tolerance(want.dtype)}));
  const std::size_t size = want.size();
  compared_ += size;
  for (std::size_t i = 0; i < size; ++i) {
    const double a = got.real(i);
    const double b = want.real(i);
    // Integers beyond 2^53 may differ and still be the same double.
    const bool same = a == b ? !is_exact_ || std::abs(b) < 0x1p53 || got.text(i) == want.text(i)
                             : std::isnan(a) && std::isnan(b);
    const double distance = std::abs(a - b);
    if (std::isfinite(distance) && !(same && std::abs(b) >= least_fill)) {
      signal_ += b * b;
      power_ += a * a;
      noise_ += distance * distance;
      largest_wanted_ = std::max(largest_wanted_, std::abs(b));
    }
    if (same) continue;
    const double extra =
        allowance == nullptr ? 0 : allowance->real(allowance->dims.empty() ? 0 : i);
    if (std::isinf(extra) || (extra > 0 && distance <= extra)) continue;
    if (std::isfinite(distance)) {
      largest_ = std::max(largest_, distance);
      sum_ += distance;
      const double beyond = distance - extra - relative * std::abs(b);
      if (!is_exact_ && beyond <= absolute) continue;
      if (!is_exact_ && !tolerance.absolute && beyond <= usual) ++outside_by_scale_;
    } else {
      ++unmeasured_;
    }
    if (outside_++ > 0) continue;
    example_ = fmt::format("element [{}] is {} instead of {}",
                           fmt::join(position_of(i, want.dims), ", "), got.text(i), want.text(i));
    if (!is_exact_) example_ += fmt::format(", beyond --rtol {} --atol {:.3g}", relative, absolute);
  }
}

void Difference::merge(const Difference& other) {
  if (mismatch_.empty()) mismatch_ = other.mismatch_;
  if (example_.empty()) example_ = other.example_;
  compared_ += other.compared_;
  outside_ += other.outside_;
  outside_by_scale_ += other.outside_by_scale_;
  unmeasured_ += other.unmeasured_;
  is_exact_ |= other.is_exact_;
  largest_ = std::max(largest_, other.largest_);
  largest_wanted_ = std::max(largest_wanted_, other.largest_wanted_);
  sum_ += other.sum_;
  signal_ += other.signal_;
  power_ += other.power_;
  noise_ += other.noise_;
}

bool Difference::reaches_snr(double decibels) const {
  if (has_other_form() || unmeasured_ > 0) return false;
  const double share = std::pow(10, -decibels / 10);
  if (is_exact_) return static_cast<double>(outside_) <= share * static_cast<double>(compared_);
  return noise_ <= share * signal_;
}

std::optional<double> Difference::max_error() const { return if_finite(is_measured(), largest_); }

std::optional<double> Difference::mean_error() const {
  return if_finite(is_measured(), sum_ / static_cast<double>(compared_));
}

std::optional<double> Difference::rms_error() const {
  return if_finite(is_measured(), std::sqrt(noise_ / static_cast<double>(compared_)));
}

std::optional<double> Difference::cosine() const {
  const double product = (signal_ + power_ - noise_) / 2;
  return if_finite(is_measured(),
                   std::clamp(product / (std::sqrt(signal_) * std::sqrt(power_)), -1.0, 1.0));
}

std::optional<double> Difference::snr_db() const {
  return if_finite(is_measured(), 10 * std::log10(signal_ / noise_));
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
