#pragma once

#include <onnx/defs/parser.h>

#include <string>
#include <vector>

// Compilers evaluate the arguments of `rw.add(rw.neg(a), rw.neg(b))` in either order, which decides
// the order and the numbering of a repair's nodes. A listing must not show that.

namespace onnx_fix::testing {

/// The file's order, but with each node that has a generated name just before its first reader.
std::vector<const onnx::NodeProto*> listing_order(const onnx::NodeList& nodes,
                                                  const std::vector<std::string>& outputs);

std::vector<std::string> output_names(const onnx::GraphProto& graph);

/// Numbers the generated names in the order in which the text has them.
std::string renumbered(const std::string& text);

}  // namespace onnx_fix::testing
