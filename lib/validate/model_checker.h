#pragma once

#include <string>
#include <unordered_map>

namespace onnx {
class ModelProto;
}

namespace onnx_fix {

/// Throws what ONNX's check_model would, without building every schema as that does.
void run_checker(const onnx::ModelProto& model);

/// By domain, as ONNX reads the imports.
std::unordered_map<std::string, int> imported_opsets(const onnx::ModelProto& model);

/// The model's own fields, around an empty graph.
onnx::ModelProto header_of(const onnx::ModelProto& model);

}  // namespace onnx_fix
