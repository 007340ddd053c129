#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnx_fix {

/// A number at either end of a bracketed sum in a line of Python, and what stands round the
/// brackets: a name without its module or dot, an operator, or nothing.
struct Addend {
  double number = 0;
  std::string before;  // "log" in `torch.log(p + 1e-9)`, "/" in `x / (n + 1e-9)`
  std::string after;   // "sqrt" in `(v + 1e-9).sqrt()`, "**" in `(v + 1e-9) ** 0.5`
  bool operator==(const Addend&) const = default;
};

std::vector<Addend> literal_addends(std::string_view code);

}  // namespace onnx_fix
