#pragma once

#include <string>
#include <string_view>

namespace onnx_fix::verify {

/// onnx-fix starts itself with this word and the library's path, to run ONNX Runtime.
inline constexpr std::string_view ort_server_word = "--serve-onnxruntime";

/// Answers the parent's requests until it has no more.
void serve_onnxruntime(const std::string& library);

}  // namespace onnx_fix::verify
