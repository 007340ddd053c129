#pragma once

#include <algorithm>

#include "lib/sizes/size.h"

namespace onnx_fix::passes {

/// The sizes that are being made dynamic, each with the value that it had in the example.
struct Example {
  sizes::Assignment values;

  /// Whether the size changes with one of them.
  [[nodiscard]] bool varies(sizes::Size size) const {
    return std::ranges::any_of(size.symbols(),
                               [&](auto* symbol) { return values.contains(symbol); });
  }
  [[nodiscard]] bool varies(const sizes::Dims& dims) const {
    return std::ranges::any_of(dims, [&](sizes::Size size) { return varies(size); });
  }
  [[nodiscard]] sizes::Size value_of(sizes::Size size) const { return size.substitute(values); }
  /// Whether `number` is a constant that this dynamic size would have been frozen to.
  [[nodiscard]] bool froze(sizes::Size size, sizes::Size number) const {
    return number.is_constant() && varies(size) && value_of(size) == number;
  }
  /// Whether the size changes with one that was 1. A graph cannot show how the entries along such
  /// an axis were meant to interact, so they must stay independent, as the items of a batch are.
  [[nodiscard]] bool was_single(sizes::Size size) const {
    return std::ranges::any_of(values, [&](const auto& entry) {
      return entry.second == 1 && size.depends_on(entry.first);
    });
  }
};

}  // namespace onnx_fix::passes
