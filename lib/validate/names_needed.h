#pragma once

#include <string_view>
#include <vector>

namespace onnx {
class NodeProto;
}

namespace onnx_fix {

using Names = std::vector<std::string_view>;

/// Appends the names that ONNX looks up in the graph around a node: its inputs, and all that its
/// subgraphs read or define.
void list_names_needed(const onnx::NodeProto& node, Names& names);

}  // namespace onnx_fix
