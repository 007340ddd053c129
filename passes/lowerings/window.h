#pragma once

#include "lib/legalize/site.h"

namespace onnx_fix::passes::lowerings {

/// The window of a convolution or a pool.
struct Window {
  explicit Window(const Site& s);

  [[nodiscard]] std::int64_t span(std::size_t i) const {
    return (dilations[i] * (kernel[i] - 1)) + 1;
  }
  [[nodiscard]] bool is_same() const { return auto_pad.starts_with("SAME"); }
  /// All the starts and then all the ends, also under SAME, where they may depend on the sizes.
  [[nodiscard]] Value padding(const Site& s) const;
  /// `value` with that padding on its spatial axes.
  [[nodiscard]] Expr padded(const Site& s, Expr value, double fill) const;
  /// The attributes of a node that pads no more.
  [[nodiscard]] Attrs unpadded() const;

  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads;
  std::string auto_pad;

 private:
  /// The starts, and the ends.
  [[nodiscard]] std::pair<Value, Value> sides(const Site& s) const;
};

}  // namespace onnx_fix::passes::lowerings
