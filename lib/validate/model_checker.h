#pragma once

#include <string>
#include <unordered_map>

namespace onnx {
class ModelProto;
}

namespace onnx_fix {

/// Throws what ONNX's check_model would, but does not build every schema first.
void run_checker(const onnx::ModelProto& model);

/// The version of each imported domain, as ONNX reads the imports.
std::unordered_map<std::string, int> imported_opsets(const onnx::ModelProto& model);

/// A copy of the model's own fields, with an empty graph.
onnx::ModelProto header_of(const onnx::ModelProto& model);

}  // namespace onnx_fix
