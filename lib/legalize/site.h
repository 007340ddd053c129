#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "lib/builder/expr.h"
#include "lib/legalize/lowering.h"

// The one header that a lowering needs.

namespace onnx_fix {

/// The node is not of the form that a lowering is for. That says less than another Obstacle about
/// why it has none.
struct OtherForm : Obstacle {
  using Obstacle::Obstacle;
};

inline void require_form(bool condition, const char* otherwise) {
  if (!condition) throw OtherForm(otherwise);
}

/// The node that a lowering is to write in other operators, and the means to build them. Whatever
/// is asked for and not known throws an Obstacle, so that the next lowering gets its turn.
class Site {
 public:
  /// `inputs` are the node's, or what has replaced them.
  Site(Node lowered, Values inputs, Builder& builder, bool takes_shortcuts = false)
      : node(lowered),
        b(builder),
        x(builder, inputs.empty() ? Value{} : inputs.front()),
        inputs_(std::move(inputs)),
        takes_shortcuts_(takes_shortcuts) {}

  const Node node;
  Builder& b;
  /// The first input.
  const Expr x;
  /// `Lowering::function` of the lowering in hand.
  std::string_view function;

  [[nodiscard]] Expr input(std::size_t position) const {
    return {b, position < inputs_.size() ? inputs_[position] : Value{}};
  }
  [[nodiscard]] const Values& inputs() const { return inputs_; }
  /// The opset in which the node's definition came out.
  [[nodiscard]] int version() const;

  /// The type and the rank of `x`, and its size along an axis, if that is fit for a table.
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] std::int64_t rank() const;
  [[nodiscard]] std::int64_t size(std::int64_t axis) const;
  /// An axis of `x`, counted from the front.
  [[nodiscard]] std::int64_t axis(std::int64_t given) const;

  /// An attribute, or else the definition's default for it, or else `fallback`.
  template <class T>
  [[nodiscard]] T get(std::string_view name, const T& fallback = {}) const {
    const auto value = attribute(name);
    require(!value || std::holds_alternative<T>(*value), "an attribute has the wrong type");
    return value ? std::get<T>(*value) : fallback;
  }
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t fallback = 0) const {
    return get(name, fallback);
  }
  [[nodiscard]] float real(std::string_view name) const { return get<float>(name); }
  [[nodiscard]] std::string text(std::string_view name) const { return get<std::string>(name); }
  /// Those that the node spells out.
  [[nodiscard]] Attrs attributes() const;
  /// A list that is an attribute in some opsets and a constant input in others. Empty if it is
  /// absent.
  [[nodiscard]] Ints list(std::string_view name) const;

  /// A scalar of the type of `x`.
  [[nodiscard]] Expr number(double value) const { return {b, b.scalar(value, dtype())}; }
  [[nodiscard]] Expr ints(const Ints& elements) const { return {b, b.ints(elements)}; }
  /// `x`, in float32 if it has half precision.
  [[nodiscard]] Expr wide() const { return is_half(dtype()) ? x.to(DType::float32) : x; }

  /// The lowering holds only under a condition that the file does not prove, so it is unsafe.
  void assume(std::string condition) { assumption_ = std::move(condition); }
  /// Whether to take a shortcut that needs fewer operators, and holds only under this condition.
  /// The answer is yes only on a second try, once the whole way has failed.
  [[nodiscard]] bool may_assume(std::string condition);
  [[nodiscard]] bool has_shortcut() const { return has_shortcut_; }
  [[nodiscard]] const std::string& assumption() const { return assumption_; }

 private:
  [[nodiscard]] const Schema* schema() const;
  [[nodiscard]] std::optional<AttrValue> attribute(std::string_view name) const;

  Values inputs_;
  std::string assumption_;
  bool takes_shortcuts_;
  bool has_shortcut_ = false;
};

/// A value for each of a node's leading outputs. One that nothing reads may be null.
struct Results {
  Results(Value only) : values{only} {}  // NOLINT(google-explicit-constructor): most nodes have one
  Results(Expr only) : values{only} {}   // NOLINT(google-explicit-constructor)
  Results(Values all) : values(std::move(all)) {}  // NOLINT(google-explicit-constructor)
  Values values;
};

}  // namespace onnx_fix
