#pragma once

#include <string>
#include <string_view>

namespace onnx_fix::platform {

/// A small UTF-8 file that a user wrote. Throws Error, with the path, if it is anything else.
std::string read_text_file(const std::string& path);

/// Creates or replaces a file. Throws Error.
void write_file(const std::string& path, std::string_view bytes);

}  // namespace onnx_fix::platform
