#pragma once

#include <optional>
#include <string>

#include "lib/data/array.h"

namespace onnx_fix::verify {

/// Floats agree where |got - want| <= absolute + relative * |want|. By default both follow the
/// element type, and `absolute` also the scale of `want`. Everything else must be equal.
struct Tolerance {
  std::optional<double> relative;
  std::optional<double> absolute;
  /// If it is set, the signal-to-noise ratio decides instead.
  std::optional<double> min_snr_db;
};

/// How far one value is from another, in one run or in several.
class Difference {
 public:
  Difference() = default;
  /// `allowance` is as in DataSet, and an infinite one accepts NaN too. `noise` is how far rounding
  /// is known to move the value. It makes up for what a small scale takes from the tolerance.
  Difference(const Datum& got, const Datum& want, Tolerance tolerance,
             const Datum* allowance = nullptr, double noise = 0);
  void merge(const Difference& other);

  [[nodiscard]] bool is_within_tolerance() const { return mismatch_.empty() && outside_ == 0; }
  /// Whether it would be, if the value were not so small.
  [[nodiscard]] bool is_outside_by_scale() const {
    return mismatch_.empty() && outside_ > 0 && outside_ == outside_by_scale_;
  }
  /// Whether the type, the shape or the length differs.
  [[nodiscard]] bool has_other_form() const { return !mismatch_.empty(); }
  /// Whether the noise is that far below the signal. Of integers, the noise is the share that
  /// differs.
  [[nodiscard]] bool reaches_snr(double decibels) const;
  /// The largest error as a share of the largest magnitude.
  [[nodiscard]] double worst_share() const { return largest_ / largest_wanted_; }

  // These have no value where they are not finite numbers.
  [[nodiscard]] std::optional<double> max_error() const;
  [[nodiscard]] std::optional<double> mean_error() const;
  [[nodiscard]] std::optional<double> rms_error() const;
  [[nodiscard]] std::optional<double> cosine() const;
  [[nodiscard]] std::optional<double> snr_db() const;

  /// "differs by up to 10 (mean 5.5)", or "is float16[2] instead of float32[2]".
  [[nodiscard]] std::string extent() const;
  /// The extent, the first element at fault and the tolerance.
  [[nodiscard]] std::string explanation() const;

 private:
  void add_numbers(const Array& got, const Array& want, Tolerance tolerance, const Array* allowance,
                   double noise);
  [[nodiscard]] bool is_measured() const { return compared_ > 0 && unmeasured_ == 0; }

  std::string mismatch_;
  std::string example_;
  std::size_t compared_ = 0;
  std::size_t outside_ = 0;
  std::size_t outside_by_scale_ = 0;
  std::size_t unmeasured_ = 0;  // outside, at a distance that is NaN or infinite
  bool is_exact_ = false;
  double largest_ = 0;
  double largest_wanted_ = 0;
  double sum_ = 0;
  // Sums of squares: of what is wanted, of what was got, and of the errors.
  double signal_ = 0;
  double power_ = 0;
  double noise_ = 0;
};

}  // namespace onnx_fix::verify
