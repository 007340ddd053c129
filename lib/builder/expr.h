#pragma once

#include <concepts>
#include <string_view>
#include <vector>

#include "lib/builder/builder.h"

// Formulas in the notation of mathematics: `x / (Abs(x) + 1)`. Wrap one value in an Expr, and the
// operators and functions here are found through it. A number takes the type of the value beside
// it. The order in which the compiler evaluates the parts does not show in the model, since a
// repair's nodes are put in order when it is committed.

namespace onnx_fix::expr {

/// A value, with the builder for the nodes that read it.
class Expr {
 public:
  Expr(Builder& builder, Value value) : builder_(&builder), value_(value) {}

  operator Value() const { return value_; }  // NOLINT(google-explicit-constructor): it is one
  explicit operator bool() const { return static_cast<bool>(value_); }
  const Value* operator->() const { return &value_; }
  [[nodiscard]] Builder& builder() const { return *builder_; }

  /// Builds nothing if it has that type.
  [[nodiscard]] Expr to(DType dtype) const { return {*builder_, builder_->cast(value_, dtype)}; }
  /// A scalar of its type.
  [[nodiscard]] Expr number(double value) const {
    return {*builder_, builder_->scalar(value, value_.dtype())};
  }
  /// Any Reduce operator. An empty `axes` reduces all axes.
  [[nodiscard]] Expr reduce(std::string_view op, const Ints& axes, bool keepdims) const {
    return {*builder_, builder_->reduce(op, value_, axes, keepdims)};
  }
  [[nodiscard]] Expr squeeze(const Ints& axes) const {
    return {*builder_, builder_->squeeze(value_, axes)};
  }
  [[nodiscard]] Expr unsqueeze(const Ints& axes) const {
    return {*builder_, builder_->unsqueeze(value_, axes)};
  }
  /// The size along one axis, as a vector of one element.
  [[nodiscard]] Expr size(std::int64_t axis) const {
    return {*builder_, builder_->dim(value_, axis)};
  }

 private:
  Builder* builder_;
  Value value_;
};

/// An input of an operator: a value, a number, or a list of integers.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor): formulas mix these freely
  Operand(const Expr& given) : builder(&given.builder()), value(given) {}
  Operand(Value given) : value(given) {}
  Operand(double given) : number{.dtype = DType::float64, .reals = {given}} {}
  Operand(std::integral auto given)
      : number{.dtype = DType::int64, .ints = {static_cast<std::int64_t>(given)}} {}
  Operand(const Ints& given)
      : number{.dtype = DType::int64, .dims = {std::ssize(given)}, .ints = given} {}
  // NOLINTEND(google-explicit-constructor)

  Builder* builder = nullptr;
  Value value;
  Tensor number;
};

/// Any operator of ONNX's own domain. One operand must be an Expr. Numbers take the type of the
/// last value, and a list is an int64 vector.
Expr Op(std::string_view op, const std::vector<Operand>& operands, const Attrs& attrs = {});

inline Expr operator+(const Operand& a, const Operand& b) { return Op("Add", {a, b}); }
inline Expr operator-(const Operand& a, const Operand& b) { return Op("Sub", {a, b}); }
inline Expr operator*(const Operand& a, const Operand& b) { return Op("Mul", {a, b}); }
inline Expr operator/(const Operand& a, const Operand& b) { return Op("Div", {a, b}); }
inline Expr operator<(const Operand& a, const Operand& b) { return Op("Less", {a, b}); }
/// A Less too, which more targets have than Greater.
inline Expr operator>(const Operand& a, const Operand& b) { return b < a; }
inline Expr operator-(const Expr& x) { return Op("Neg", {x}); }

// NOLINTBEGIN(readability-identifier-naming): these are the operators' names
inline Expr Abs(Expr x) { return Op("Abs", {x}); }
inline Expr Cos(Expr x) { return Op("Cos", {x}); }
inline Expr Erf(Expr x) { return Op("Erf", {x}); }
inline Expr Exp(Expr x) { return Op("Exp", {x}); }
inline Expr Floor(Expr x) { return Op("Floor", {x}); }
inline Expr IsNaN(Expr x) { return Op("IsNaN", {x}); }
inline Expr Log(Expr x) { return Op("Log", {x}); }
inline Expr Not(Expr x) { return Op("Not", {x}); }
inline Expr Reciprocal(Expr x) { return Op("Reciprocal", {x}); }
inline Expr Relu(Expr x) { return Op("Relu", {x}); }
inline Expr Sigmoid(Expr x) { return Op("Sigmoid", {x}); }
inline Expr Sign(Expr x) { return Op("Sign", {x}); }
inline Expr Sin(Expr x) { return Op("Sin", {x}); }
inline Expr Sqrt(Expr x) { return Op("Sqrt", {x}); }
inline Expr Tanh(Expr x) { return Op("Tanh", {x}); }
inline Expr And(const Operand& a, const Operand& b) { return Op("And", {a, b}); }
inline Expr Equal(const Operand& a, const Operand& b) { return Op("Equal", {a, b}); }
inline Expr MatMul(const Operand& a, const Operand& b) { return Op("MatMul", {a, b}); }
inline Expr Max(const Operand& a, const Operand& b) { return Op("Max", {a, b}); }
inline Expr Min(const Operand& a, const Operand& b) { return Op("Min", {a, b}); }
inline Expr Mod(const Operand& a, const Operand& b) { return Op("Mod", {a, b}); }
inline Expr Or(const Operand& a, const Operand& b) { return Op("Or", {a, b}); }
inline Expr Pow(const Operand& a, const Operand& b) { return Op("Pow", {a, b}); }
/// One of `a` and `b` must be a value, which gives the type.
inline Expr Where(const Operand& condition, const Operand& a, const Operand& b) {
  return Op("Where", {condition, a, b});
}
inline Expr Gather(const Operand& x, const Operand& positions, std::int64_t axis = 0) {
  return Op("Gather", {x, positions}, {{"axis", axis}});
}
inline Expr Transpose(Expr x, const Ints& order) { return Op("Transpose", {x}, {{"perm", order}}); }
// NOLINTEND(readability-identifier-naming)

}  // namespace onnx_fix::expr

namespace onnx_fix {
using expr::Expr;
using expr::Op;
}  // namespace onnx_fix
