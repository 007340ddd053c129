#pragma once

#include <optional>
#include <string>

#include "apps/onnx-fix/options.h"

namespace onnx_fix::cli {

/// The onnx-fix.toml in the working directory, or in the nearest folder above it.
std::optional<std::string> find_config();

/// Throws Error, naming the file and the line.
void read_config(const std::string& path, Options& options);

}  // namespace onnx_fix::cli
