#pragma once

#include <string>

#include "apps/onnx-fix/options.h"

namespace onnx_fix::cli {

std::string help_text(Command command);

}  // namespace onnx_fix::cli
