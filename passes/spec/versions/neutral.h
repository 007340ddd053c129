#pragma once

#include <string_view>

#include "lib/graph/graph.h"

namespace onnx_fix::passes::versions {

/// Whether an attribute asks for what the operator does in the opsets that lack the attribute.
bool is_neutral(Node node, std::string_view name, const AttrValue& value);

}  // namespace onnx_fix::passes::versions
