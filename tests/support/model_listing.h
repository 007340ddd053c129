#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tests/support/array.h"

namespace onnx_fix::testing {

/// A model file's bytes as text, a line for each declaration and node. It leaves out metadata.
std::string list_model(const std::string& bytes);
/// The lines of that listing which went (`-`) and came (`+`).
std::string diff_models(const std::string& before, const std::string& after);

/// The name and values in the bytes of a TensorProto.
std::pair<std::string, Array> parse_tensor_file(const std::string& bytes);

}  // namespace onnx_fix::testing
