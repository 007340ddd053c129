#pragma once

#include <set>
#include <string>

#include "lib/graph/model.h"

namespace onnx_fix {

/// The operators of ONNX's own domain in the graphs of `training_info`. Those graphs share the
/// model's opset, but no rule sees or edits them.
std::set<std::string> training_operators(const Model& model);

}  // namespace onnx_fix
