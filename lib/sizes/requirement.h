#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "lib/graph/graph.h"
#include "lib/sizes/size.h"

namespace onnx_fix::sizes {

/// One axis of one of a node's inputs.
struct OperandAxis {
  std::size_t input = 0;
  std::size_t axis = 0;
};

/// What a node needs of the sizes in order to run.
struct Requirement {
  enum class Kind : std::uint8_t {
    equal,
    /// The sizes are equal, or one of them is 1.
    broadcast,
    /// `left` is a multiple of `right`.
    multiple,
    at_least,
  };
  /// Where a constant `right` comes from.
  enum class Cause : std::uint8_t {
    /// The static size of an input, or the operator itself.
    operand,
    /// The width of a weight, which the PyTorch model needs too.
    weight,
    /// A number in a shape, or the size of a constant. It may be the example's.
    literal,
  };

  Kind kind = Kind::equal;
  Size left;
  /// Of two sizes that must agree, this is the constant one if there is one.
  Size right;
  Cause cause = Cause::operand;
  /// Null for a relation that the names of the inputs' sizes state, such as "past + length".
  Node node;
  /// The axis that has the size `right`, if one does.
  std::optional<OperandAxis> operand;

  /// Nothing if a symbol has no value.
  [[nodiscard]] std::optional<bool> holds(const Assignment& values) const;
  /// Whether it fails at every size.
  [[nodiscard]] bool is_impossible() const;
  /// Whether it ties an expression that grows with the inputs to one number.
  [[nodiscard]] bool is_pin() const;
};

/// "2*batch to be 4".
std::string format_as(const Requirement& requirement);

/// The least value of the size's only symbol at which the size reaches `goal`, found by bisection.
std::optional<std::int64_t> least_reaching(Size size, std::int64_t goal);

}  // namespace onnx_fix::sizes
