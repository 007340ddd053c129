#pragma once

#include <string>
#include <string_view>

namespace onnx {
class ModelProto;
}

namespace onnx_fix::testing {

/// A model from ONNX's text syntax, with the directives of docs/contributing/testing.md. Throws on
/// a mistake.
onnx::ModelProto parse_model(std::string_view text);
/// The same as the bytes of a file, which needs none of ONNX's headers.
std::string model_bytes(std::string_view text);

}  // namespace onnx_fix::testing
