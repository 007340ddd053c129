#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "passes/spec/versions/steps.h"
#include "passes/support/formulas.h"

namespace onnx_fix::passes::versions {
namespace {

// HammingWindow's coefficients before opset 29.
constexpr float old_hamming_alpha = 25.0F / 46;
constexpr float old_hamming_beta = 21.0F / 46;

Value scaled_by(Builder& rw, Value value, float factor) {
  if (factor == 1) return value;
  require(is_float(value.dtype()) || (is_integer(value.dtype()) && factor == std::trunc(factor)),
          "its alpha or beta is not a number of its type");
  return rw.mul(value, rw.scalar(factor, value.dtype()));
}

}  // namespace

// Opset 28 defines a shift by the type's width or more, which older ones leave to the processor.
//   x << n  ->  (x << a) << (Min(n, bits) - a), where a = Min(n, bits - 1)
void bit_shift_within_width(Draft& draft) {
  const DType dtype = draft.dtype();
  require(is_unsigned(dtype), "a shift of signed integers needs opset 28");
  const int bits = bit_width(dtype);
  const auto is_within = [&](std::int64_t amount) { return amount >= 0 && amount < bits; };
  const auto amounts = draft.node().input(1).ints();
  if (amounts && std::ranges::all_of(*amounts, is_within)) return;

  // Every opset has Min and Sub for float32, and rounding cannot move an amount across the width.
  const Expr whole = Min(Expr(draft.rw(), draft.input(1)).to(DType::float32), bits);
  const Expr first = Min(whole, bits - 1);
  const Attrs attrs{{"direction", draft.get_string("direction", "")}};
  const Expr most = Op("BitShift", {draft.input(0), first.to(dtype)}, attrs);
  draft.replace_with({Op("BitShift", {most, (whole - first).to(dtype)}, attrs)});
}

void mod_of_integers(Draft& draft) {
  require(draft.get_int("fmod", 0) != 0 || !is_float(draft.dtype()),
          "a floored remainder of floats needs opset 28");
}

// From opset 29 A may have any rank, and with beta = 0 a NaN in C does not reach the result.
//   Gemm(A, B, C)  ->  alpha * MatMul(A', B') + beta * C, unless A is a matrix
void gemm_of_matrices(Draft& draft) {
  const float beta = draft.get("beta", 1.0F);
  if (beta == 0) draft.set_input(2, {});
  if (draft.node().input(0).rank() == 2) return;

  Builder& rw = draft.rw();
  const float alpha = draft.get("alpha", 1.0F);
  const bool is_scaled = alpha != 1 || (draft.input(2) && beta != 1);
  // A half type could overflow in a product whose final result is in range.
  const auto operand = [&](std::size_t position) {
    return is_scaled ? formulas::widened(rw, draft.input(position)) : draft.input(position);
  };
  Value a = operand(0);
  Value b = operand(1);
  if (draft.get_int("transA", 0) != 0 && draft.rank() > 1) {
    Ints order(static_cast<std::size_t>(draft.rank()));
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[order.size() - 2], order.back());
    a = rw.op("Transpose", {a}, {{"perm", order}});
  }
  if (draft.get_int("transB", 0) != 0) b = rw.op("Transpose", {b}, {{"perm", Ints{1, 0}}});
  Value result = scaled_by(rw, rw.op("MatMul", {a, b}), alpha);
  if (draft.input(2)) result = rw.add(result, scaled_by(rw, operand(2), beta));
  draft.replace_with({is_scaled ? rw.cast(result, draft.dtype()) : result});
}

// The defaults of the new attributes are not the coefficients that opset 17 has.
void hamming_state_coefficients(Draft& draft) {
  draft.set_attr("alpha", old_hamming_alpha);
  draft.set_attr("beta", old_hamming_beta);
}

//   alpha - beta cos(t)  ->  (alpha - beta) + 2 beta HannWindow
void hamming_with_old_coefficients(Draft& draft) {
  const double alpha = draft.get("alpha", 0.54F);
  const double beta = draft.get("beta", 0.46F);
  draft.remove_attr("alpha");
  draft.remove_attr("beta");
  if (alpha == old_hamming_alpha && beta == old_hamming_beta) return;

  Builder& rw = draft.rw();
  const DType dtype = dtype_from_onnx(draft.get_int("output_datatype", 1));
  const DType computed = dtype == DType::float64 ? dtype : DType::float32;
  const Value hann = rw.op("HannWindow", {draft.input(0)},
                           {{"output_datatype", static_cast<std::int64_t>(computed)},
                            {"periodic", draft.get_int("periodic", 1)}});
  draft.replace_with({(Expr(rw, hann) * (2 * beta) + (alpha - beta)).to(dtype)});
}

// The older operator has no epsilon in ONNX Runtime, so that equal elements give NaN, and by its
// definition it squares half types without widening them.
//   (x - mean) / (Sqrt(ReduceMean((x - mean)^2)) + epsilon)
void mean_variance_spelled_out(Draft& draft) {
  const DType dtype = draft.dtype();
  const Ints axes = draft.get("axes", Ints{0, 2, 3});
  const Expr x = formulas::widened(draft.rw(), draft.input(0));
  const Expr centred = x - x.reduce("ReduceMean", axes, true);
  const Expr deviation = Sqrt((centred * centred).reduce("ReduceMean", axes, true));
  draft.replace_with({(centred / (deviation + draft.get("epsilon", 1e-9F))).to(dtype)});
}

void linear_attention_without_states(Draft& draft) {
  require(draft.node().outputs().size() <= 2, "its output of every state needs opset 29");
}

}  // namespace onnx_fix::passes::versions
