#pragma once

#include <string>
#include <vector>

#include "lib/sizes/inference.h"

namespace onnx_fix::passes {

/// Evidence that the graph was written for one value of some dynamic sizes.
struct Pin {
  enum class Kind : std::uint8_t {
    /// The model fails at other sizes, as PyTorch's would.
    needed,
    /// The model fails at other sizes because of a number in a shape.
    literal,
    /// The model fails at other sizes because of the size of a constant that is no weight.
    constant,
    /// The same for a parameter or a buffer. A branch that resizes it may have been traced away.
    weight,
    /// An output is declared with the dynamic size, and has a fixed one.
    declared,
    /// The annotations are those of a static export, whose inputs were renamed afterwards.
    annotated,
    /// A Reshape has a number where a dynamic size was, and its -1 absorbs that size.
    absorbed,
  };
  Kind kind = Kind::needed;
  Node node;
  /// The symbols that it is about, with the example's values. Those are 0 if they are not known.
  sizes::Assignment values;
  /// "`length` is dynamic, but this Reshape works only for 6".
  std::string message;
  /// Several sizes have a fixed product, and the file's declarations give each its value.
  bool is_stated = false;

  /// Whether the model fails at other sizes. Otherwise a name or a pattern only suggests a fault.
  [[nodiscard]] bool is_required() const { return kind <= Kind::weight; }
};

/// The numbers that annotations have in the place of dynamic sizes of the inputs.
sizes::Assignment annotated_values(const Model& model);

/// The first evidence about each size, in the order of the graph.
std::vector<Pin> find_pins(const Model& model);

}  // namespace onnx_fix::passes
