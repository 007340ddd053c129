#pragma once

#include <string>

namespace onnx_fix::platform {

/// A small UTF-8 file that a user wrote. Throws Error, with the path, if it is anything else.
std::string read_text_file(const std::string& path);

}  // namespace onnx_fix::platform
