#pragma once

#include <map>
#include <string>

#include "lib/tensor/tensor.h"

namespace onnx_fix::verify {

/// By the input's name.
using InputShapes = std::map<std::string, Ints>;

}  // namespace onnx_fix::verify
