#pragma once

#include <optional>

#include "lib/builder/builder.h"

namespace onnx_fix::passes::calls {

/// Whether an attribute has `count` values, none below `least` or so large that a product
/// overflows.
bool are_plausible(const Ints& values, std::size_t count, std::int64_t least);

/// Where the windows of a pooling node lie.
struct PoolWindows {
  Ints kernel;
  Ints strides;
  Ints pads;  // all the starts, then all the ends
  bool ceil_mode = false;

  /// Nothing for dilations, auto_pad, or attributes that do not fit together.
  static std::optional<PoolWindows> of(Node pool);

  /// The same windows without ceil_mode, at any input size.
  [[nodiscard]] PoolWindows padded_for_floor_mode() const;
  /// The number of cells in a whole window.
  [[nodiscard]] double area() const;
  /// How many cells of `input`, and of its padding if asked, lie in each window. The counts are
  /// int64, and broadcast against `pooled`.
  Value count_cells(Builder& b, Value input, Value pooled, bool with_padding) const;
};

}  // namespace onnx_fix::passes::calls
