#pragma once

#include <optional>
#include <string>

#include "lib/verify/array.h"

namespace onnx_fix::verify {

/// Floats agree where |got - want| <= absolute + relative * |want|. What is not set follows the
/// element type. Everything else must be equal.
struct Tolerance {
  std::optional<double> relative;
  std::optional<double> absolute;
};

/// How far one output is from another, over any number of runs.
class Difference {
 public:
  explicit Difference(Tolerance tolerance) : tolerance_(tolerance) {}

  /// `allowance` is as in DataSet. An infinite allowance accepts NaN too.
  void add(const Datum& got, const Datum& want, const Datum* allowance = nullptr);

  [[nodiscard]] bool is_within_tolerance() const { return mismatch_.empty() && outside_ == 0; }
  /// "differs by up to 10 (mean 5.5)", or "is float16[2] instead of float32[2]".
  [[nodiscard]] std::string extent() const;
  /// The extent, the first element at fault and the tolerance.
  [[nodiscard]] std::string explanation() const;

 private:
  void add_array(const Array& got, const Array& want, const Array* allowance);
  void add_numbers(const Array& got, const Array& want, const Array* allowance);

  Tolerance tolerance_;
  std::string mismatch_;  // of type, shape or length
  std::string example_;
  std::size_t compared_ = 0;
  std::size_t outside_ = 0;
  std::size_t unmeasured_ = 0;  // outside, at a distance that is NaN or infinite
  double largest_ = 0;
  double sum_ = 0;
};

}  // namespace onnx_fix::verify
