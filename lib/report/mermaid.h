#pragma once

#include <string>

#include "lib/rewrite/finding.h"

namespace onnx_fix::report {

/// A flowchart of the nodes that a repair removed, beside those that it added.
std::string mermaid_picture(const Finding& finding);

}  // namespace onnx_fix::report
