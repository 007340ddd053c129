#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnx_fix::platform {

/// Loads a library for good, and returns one of its functions. A bare name is looked for where the
/// system keeps libraries. Throws std::runtime_error with the loader's message.
void* load_function(const std::string& library, const char* name);

/// The bare names that the loader may know a library by: "libx.so.1" and "libx.so" for "x".
std::vector<std::string> library_names(std::string_view stem);

/// Whether a file is some version of that library.
bool is_library_file(std::string_view file_name, std::string_view stem);

}  // namespace onnx_fix::platform
