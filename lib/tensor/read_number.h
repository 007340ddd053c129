#pragma once

#include <charconv>
#include <concepts>

namespace onnx_fix {

/// std::from_chars, whose form for floats the libraries of macOS and Emscripten lack.
std::from_chars_result read_number(const char* first, const char* last, double& number);

std::from_chars_result read_number(const char* first, const char* last,
                                   std::integral auto& number) {
  return std::from_chars(first, last, number);
}

}  // namespace onnx_fix
